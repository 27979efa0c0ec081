// Package scenario gives tests pairs of releases with the findings that they should have.
//
// A scenario is one txtar file in testdata. Its comment says what it shows, and its sections are
// from, to, both (a part of either release), with, objects, objects-after, and want. Manifests are
// templates, with the shorthands in shorthands.go. A line of want is
//
//	SEVERITY DIRECTION RULE KIND NAME [~ part of the cause]
//
// and the findings must be exactly those. A line "gap ~ text" is something not exercised, and
// "never ~ text" is text that no report may hold. A check and a rehearsal must both find the same,
// but for the lines that start with "check: " or "rehearse: ".
package scenario

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/release"
)

//go:embed testdata
var files embed.FS

// Namespace is the one that a scenario's objects are given.
const Namespace = "shop"

// Scenario is a pair of releases on disk.
type Scenario struct {
	Name string
	// Dir holds from and to, and those of with, objects and objects-after that the scenario has.
	Dir  string
	want []string
}

// All writes every scenario to a temporary directory.
func All(t testing.TB) []Scenario {
	t.Helper()
	names, err := fs.Glob(files, "testdata/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	var all []Scenario
	root := t.TempDir()
	for _, name := range names {
		s := Scenario{Name: strings.TrimSuffix(path.Base(name), ".txtar")}
		s.Dir = filepath.Join(root, s.Name)
		if err := s.unpack(name); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		all = append(all, s)
	}
	return all
}

func (s *Scenario) unpack(name string) error {
	text, err := files.ReadFile(name)
	if err != nil {
		return err
	}
	for _, section := range txtar.Parse(text).Files {
		if section.Name == "want" {
			s.want = slices.Collect(strings.Lines(string(section.Data)))
			continue
		}
		manifests, err := render(string(section.Data))
		if err != nil {
			return err
		}
		targets := []string{section.Name + "/release.yaml"}
		if section.Name == "both" {
			targets = []string{"from/both.yaml", "to/both.yaml"}
		} else if strings.Contains(section.Name, "/") {
			targets = []string{section.Name}
		}
		for _, target := range targets {
			target = filepath.Join(s.Dir, target)
			if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
				return err
			}
			if err := os.WriteFile(target, []byte(manifests), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

func render(text string) (string, error) {
	var manifests strings.Builder
	t, err := template.New("manifests").Funcs(shorthands).Parse(text)
	if err == nil {
		err = t.Execute(&manifests, nil)
	}
	return manifests.String(), err
}

// Render expands the shorthands in text.
func Render(t testing.TB, text string) string {
	t.Helper()
	manifests, err := render(text)
	if err != nil {
		t.Fatal(err)
	}
	return manifests
}

// Want returns a scenario that has only these lines of want.
func Want(lines ...string) Scenario { return Scenario{want: lines} }

// Load reads the named parts of a pair in dir, ready for use together. A part that is not there is empty.
func Load(t testing.TB, dir, namespace string, parts ...string) []*release.Release {
	t.Helper()
	var releases []*release.Release
	for _, part := range parts {
		r := release.Join()
		if _, err := os.Stat(filepath.Join(dir, part)); err == nil {
			if r, err = release.Load(filepath.Join(dir, part), release.Options{}); err != nil {
				t.Fatal(err)
			}
			r.Path = part
		}
		releases = append(releases, r)
	}
	if err := release.Resolve(namespace, releases...); err != nil {
		t.Fatal(err)
	}
	return releases
}

// Check fails the test unless the findings and gaps are what the scenario wants of a command. reports is all that was printed.
func (s Scenario) Check(t testing.TB, command string, findings []finding.Finding, gaps finding.Gaps, reports string) {
	t.Helper()
	findings = slices.Clone(findings)
	for _, line := range s.want {
		subject, text, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), command+": "), " ~ ")
		i := slices.IndexFunc(findings, func(f finding.Finding) bool { return Summary(f) == subject })
		switch {
		case strings.Contains(subject, ": "): // It is for the other command.
		case subject == "never":
			if strings.Contains(reports, text) {
				t.Errorf("a report holds %q", text)
			}
		case subject == "gap":
			if !strings.Contains(fmt.Sprint(gaps), text) {
				t.Errorf("%q is not among the gaps %v", text, gaps)
			}
		case i < 0:
			t.Errorf("missed: %s", subject)
		default:
			if !strings.Contains(findings[i].Cause, text) {
				t.Errorf("%s: the cause lacks %q: %s", subject, text, findings[i].Cause)
			}
			findings = slices.Delete(findings, i, i+1)
		}
	}
	for _, f := range findings {
		t.Errorf("false alarm: %s: %s", Summary(f), f.Cause)
	}
}

// Summary spells a finding as a line of want does.
func Summary(f finding.Finding) string {
	return fmt.Sprintf("%s %s %s %s %s", f.Severity, f.Direction, f.Rule, f.Object.Kind, f.Object.Name)
}
