package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Sorted lists the rules by name.
func Sorted() []Rule {
	return slices.SortedFunc(slices.Values(All()), func(a, b Rule) int { return cmp.Compare(a.Name, b.Name) })
}

// Names lists the rules' names in order.
func Names() []string { return spell(Sorted(), func(r Rule) string { return r.Name }) }

// Find returns the rule of a name.
func Find(name string) (Rule, error) {
	if i := slices.IndexFunc(All(), func(r Rule) bool { return r.Name == name }); i >= 0 {
		return All()[i], nil
	}
	return Rule{}, fmt.Errorf("there is no rule %q; the rules are %s", name, strings.Join(Names(), ", "))
}

// Explanation says what a finding of the rule means and what to do, in paragraphs that are plain text and Markdown alike.
func (r Rule) Explanation() string {
	blocks := "It is never a blocker."
	if r.Blocks != "" {
		blocks = "It is a blocker when " + r.Blocks + "."
	}
	return fmt.Sprintf("%s %s\n\nExample: %s\n\nThe way out: %s\n", r.Meaning, blocks, r.Example, r.WayOut)
}
