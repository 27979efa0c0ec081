package tether

import (
	"regexp"
	"strings"
)

var inert = regexp.MustCompile(`^[\w./+@-]+$`)

// Quote returns text as one word of a shell command. It leaves alone what needs no quotes.
func Quote(text string) string {
	if inert.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
