package scenario

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/changeover-project/changeover/internal/finding"
)

// Root returns the root of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod above the working directory: %v", err)
	return ""
}

// Shared returns a path in the corpus of real releases, which lies beside the checkout and is no part of it.
// It skips the test where that is absent.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the corpus is absent: %v", err)
	}
	return path
}

// Pair is a pair of releases in the corpus, with what a real cluster was seen to do.
// Its users' objects are in objects and objects-to.
type Pair struct {
	Name, Dir string
	truth     map[finding.Direction][]fault
}

type fault struct{ Rule, Kind, Name, Field string }

// Pairs returns those in one directory of the corpus.
func Pairs(t testing.TB, name string) []Pair {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(Shared(t, name), "*", "truth.json"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no pairs in %s: %v", name, err)
	}
	var pairs []Pair
	for _, path := range paths {
		var truth struct{ Upgrade, Rollback []fault }
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &truth)
		}
		if err != nil {
			t.Fatal(err)
		}
		dir := filepath.Dir(path)
		pairs = append(pairs, Pair{filepath.Base(dir), dir, map[finding.Direction][]fault{finding.Upgrade: truth.Upgrade, finding.Rollback: truth.Rollback}})
	}
	return pairs
}

// Check fails the test unless the blockers are exactly the pair's faults, as a deployer that prunes meets them.
func (p Pair) Check(t testing.TB, findings []finding.Finding) {
	t.Helper()
	explained := map[int]bool{}
	for direction, faults := range p.truth {
		for _, want := range faults {
			i := slices.IndexFunc(findings, func(f finding.Finding) bool {
				return f.Severity == finding.Blocker && f.Direction == direction && f.Rule == want.Rule && f.Object.Kind == want.Kind && f.Object.Name == want.Name
			})
			explained[i] = true
			switch field := want.Field[strings.LastIndex(want.Field, ".")+1:]; {
			case want.Rule == "left-behind":
			case i < 0:
				t.Errorf("missed on %s: %+v", direction, want)
			case !strings.Contains(findings[i].Cause, field):
				t.Errorf("%s does not name %s: %s", Summary(findings[i]), want.Field, findings[i].Cause)
			}
		}
	}
	for i, f := range findings {
		if f.Severity == finding.Blocker && !explained[i] {
			t.Errorf("false alarm: %s: %s", Summary(f), f.Cause)
		}
	}
}
