package release

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/changeover-project/changeover/internal/object"
)

// Shorter values are parts of ordinary words, and hiding those would garble every message.
const shortestSecret = 4

// Redactor returns a replacer that hides the values of the releases' Secrets, in the spellings that
// servers and deployers repeat them in. Pass all text that comes from another program through it.
func Redactor(releases ...*Release) *strings.Replacer {
	var spellings []string
	for _, r := range releases {
		for _, o := range r.Objects {
			for _, value := range secretValues(o) {
				quoted := strconv.Quote(value)
				spellings = append(spellings, value, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value)))
				for line := range strings.Lines(value) {
					spellings = append(spellings, strings.TrimSpace(line))
				}
			}
		}
	}
	// The replacer takes the first match, and one value may start with another.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	var pairs []string
	for _, spelling := range slices.Compact(spellings) {
		if len(spelling) >= shortestSecret {
			pairs = append(pairs, spelling, "(hidden)")
		}
	}
	return strings.NewReplacer(pairs...)
}

func secretValues(o *Object) []string {
	if object.KindOf(o.Unstructured) != object.Secret {
		return nil
	}
	var values []string
	for _, field := range []string{"data", "stringData"} {
		entries, _ := o.Object[field].(map[string]any)
		for _, entry := range entries {
			value, _ := entry.(string)
			if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && field == "data" {
				value = string(decoded)
			}
			values = append(values, value)
		}
	}
	return values
}
