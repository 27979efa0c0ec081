package itinerary

import (
	"strings"
	"testing"

	"github.com/changeover-project/changeover/internal/finding"
)

func TestNews(t *testing.T) {
	parse := func(text string) []finding.Finding {
		words := strings.Fields(text)
		return []finding.Finding{{Severity: finding.Severity(words[0]), Direction: finding.Direction(words[1]), Rule: words[2], Object: finding.Object{Name: words[3]}}}
	}
	for _, c := range []struct {
		known, found string
		again        bool
		blamed       finding.Direction
	}{
		{"blocker install r a", "blocker rollback r a", false, ""},
		{"warning install r a", "blocker upgrade r a", false, finding.Upgrade},
		{"blocker install r a", "blocker upgrade r b", false, finding.Upgrade},
		{"blocker upgrade r a", "blocker rollback r a", false, finding.Rollback},
		{"blocker upgrade r a", "blocker upgrade r a", true, ""},
		{"blocker upgrade q a", "blocker upgrade r a", true, finding.Rollback},
		{"blocker rollback q a", "blocker upgrade r a", true, ""},
		{"info rollback q a", "blocker upgrade r a", true, finding.Rollback},
	} {
		var blamed finding.Direction
		for _, f := range news(parse(c.known), parse(c.found), c.again) {
			blamed = f.Direction
		}
		if blamed != c.blamed {
			t.Errorf("%+v: blamed on %q", c, blamed)
		}
	}
}
