package rules

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/changeover-project/changeover/internal/finding"
)

const (
	// mostNamed bounds a list of examples in a cause, and mostLost one of what is lost.
	mostNamed = 3
	mostLost  = 12

	longestValue   = 60
	longestMessage = 900
)

// series spells items as "a, b and c", or as "a, b, c and 4 more" past most.
func series(items []string, most int) string {
	items = distinct(items)
	switch n := len(items); {
	case n > most+1:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), n-most)
	case n > 1:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
	return strings.Join(items, "")
}

// distinct returns items without repeats, in their order. It never returns nil.
func distinct(items []string) []string {
	seen := map[string]bool{}
	kept := []string{}
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}

func spell[T, W any](items []T, word func(T) W) []W {
	words := make([]W, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return words
}

// byCount picks the word for one thing, or for several.
func byCount(items []string, one, several string) string {
	if len(distinct(items)) == 1 {
		return one
	}
	return several
}

// show spells a value from an object. Never give it a Secret's.
func show(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It was decoded from JSON.
	return shorten(strings.TrimSpace(text.String()), longestValue)
}

// quote bounds the server's words.
func quote(message string) string { return shorten(message, longestMessage) }

// shorten cuts from the middle: the server's messages end with their point.
func shorten(text string, most int) string {
	runes := []rune(text)
	if len(runes) <= most {
		return text
	}
	return string(runes[:most*2/3]) + "…" + string(runes[len(runes)-most/3:])
}

// stopsAt says where a fault holds a release up, if that has levels.
func (j *judgement) stopsAt(level string) string {
	if level == "" {
		return ""
	}
	return fmt.Sprintf("the %s stops at level %s: ", j.Direction, level)
}

// either picks the advice for a rollback, or for the other directions.
func (j *judgement) either(forward, back string) string {
	if j.Direction == finding.Rollback {
		return back
	}
	return forward
}
