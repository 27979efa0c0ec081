package rules

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/rules.md")

const preamble = `# Rules

<!-- Made from internal/rules by: go test ./internal/rules -update -->

A **blocker** has evidence that something breaks or is lost. A **warning** could, depending on what cannot
be seen. **Info** is the rest. ` + "`changeover explain RULE`" + ` prints the text below.
`

func TestTheManualIsMadeFromTheRules(t *testing.T) {
	const path = "../../docs/rules.md"
	var want strings.Builder
	want.WriteString(preamble)
	for _, rule := range Sorted() {
		if rule.Meaning == "" || rule.Example == "" || rule.WayOut == "" {
			t.Errorf("%s lacks its meaning, example or way out", rule.Name)
		}
		fmt.Fprintf(&want, "\n## %s\n\n%s", rule.Name, rule.Explanation())
	}
	if *update {
		if err := os.WriteFile(path, []byte(want.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want.String() {
		t.Errorf("docs/rules.md is out of date (%v); run go test ./internal/rules -update", err)
	}
}
