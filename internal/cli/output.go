package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/report"
	"github.com/changeover-project/changeover/internal/rules"
)

// outputFlags say how to show a report.
type outputFlags struct {
	name, dir, failOn string
	waiverFiles       []string
	waivers           []finding.Waiver
	format            report.Format
}

func formatNames() []string {
	var names []string
	for _, format := range report.Formats() {
		names = append(names, format.Name)
	}
	return names
}

func (f *outputFlags) bind(flags *pflag.FlagSet) {
	flags.StringVarP(&f.name, "output", "o", formatNames()[0], "the `FORMAT` of standard output: "+strings.Join(formatNames(), ", "))
	flags.StringVar(&f.dir, "report", "", "also write the report to `DIR` in every format")
	flags.StringArrayVar(&f.waiverFiles, "waivers", nil, "accept the findings listed in `FILE` (repeatable)")
	flags.StringVar(&f.failOn, "fail-on", string(finding.Blocker), "exit with 1 from this `SEVERITY` up: blocker or warning")
}

// prepare finds out now, and not after the work, whether the report can be shown.
func (f *outputFlags) prepare() error {
	i := slices.Index(formatNames(), f.name)
	if i < 0 {
		return fmt.Errorf("--output %q is no format; use one of %s", f.name, strings.Join(formatNames(), ", "))
	}
	f.format = report.Formats()[i]
	if f.failOn != string(finding.Blocker) && f.failOn != string(finding.Warning) {
		return fmt.Errorf("--fail-on %q is no severity to fail on; use blocker or warning", f.failOn)
	}
	for _, name := range f.waiverFiles {
		text, err := os.ReadFile(name)
		if err != nil {
			return fmt.Errorf("--waivers: %w; check the path", err)
		}
		waivers, err := finding.ReadWaivers(name, text, rules.Names())
		if err != nil {
			return err
		}
		f.waivers = append(f.waivers, waivers...)
	}
	if f.dir == "" {
		return nil
	}
	if err := os.MkdirAll(f.dir, 0o777); err != nil {
		return fmt.Errorf("--report: %w; give a directory that you can write to", err)
	}
	return nil
}

// show prints r, and returns errBlocked if a finding fails the run.
func (f *outputFlags) show(streams Streams, r *report.Report) error {
	r.UnusedWaivers, r.FailOn = finding.Waive(r.Findings, f.waivers), finding.Severity(f.failOn)
	// Each is tried whatever becomes of the other.
	printErr := f.format.Write(streams.Out, r)
	if f.dir != "" {
		if err := report.Save(f.dir, r); err != nil {
			return fmt.Errorf("--report: %w; give a directory that you can write to", err)
		}
		fmt.Fprintf(streams.Err, "\nThe full report is in %s\n", report.Printable(filepath.Join(f.dir, "report.html")))
	}
	switch {
	case printErr != nil:
		return fmt.Errorf("printing the report: %w", printErr)
	case r.Failed():
		return errBlocked
	}
	return nil
}
