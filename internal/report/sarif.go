package report

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/rules"
)

// These are the parts of SARIF 2.1.0 that code scanning uses.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifInvocation struct {
		Successful    bool                `json:"executionSuccessful"`
		Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
	}
	sarifNotification struct {
		Level   string    `json:"level"`
		Message sarifText `json:"message"`
	}
	sarifRule struct {
		ID    string    `json:"id"`
		Short sarifText `json:"shortDescription"`
		Help  sarifText `json:"help"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		Rule         string             `json:"ruleId"`
		Level        string             `json:"level"`
		Message      sarifText          `json:"message"`
		Locations    []sarifLocation    `json:"locations,omitempty"`
		Related      []sarifLocation    `json:"relatedLocations,omitempty"`
		Fingerprints map[string]string  `json:"partialFingerprints"`
		Suppressions []sarifSuppression `json:"suppressions,omitempty"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
	sarifSuppression struct {
		Kind          string `json:"kind"`
		Justification string `json:"justification"`
	}
)

var sarifLevels = map[finding.Severity]string{finding.Blocker: "error", finding.Warning: "warning", finding.Info: "note"}

func writeSARIF(w io.Writer, r *Report) error {
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: true}}}
	run.Tool.Driver.Name = "changeover"
	for _, rule := range rules.Sorted() {
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{rule.Name, sarifText{rule.Meaning}, sarifText{rule.Explanation()}})
	}
	for _, f := range r.Findings {
		run.Results = append(run.Results, r.sarifResultOf(f))
	}
	notes := &run.Invocations[0].Notifications
	for _, gap := range r.NotExercised {
		*notes = append(*notes, sarifNotification{"note", sarifText{r.GapsHeading() + ": " + gap.Reason + ": " + strings.Join(gap.Subjects, ", ")}})
	}
	for _, waiver := range r.UnusedWaivers {
		*notes = append(*notes, sarifNotification{"warning", sarifText{unusedWaiver(waiver)}})
	}
	return encodeJSON(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

// sarifEscapes keeps text from being read as a link or a placeholder.
var sarifEscapes = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func (r *Report) sarifResultOf(f finding.Finding) sarifResult {
	result := sarifResult{
		Rule: f.Rule, Level: sarifLevels[f.Severity],
		Message:      sarifText{sarifEscapes.Replace(fmt.Sprintf("On %s, %s: %s. Next: %s.", f.Direction, f.Object, f.Cause, f.Next))},
		Fingerprints: map[string]string{"changeover/v1": fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, f.Rule, " ", f.Direction, " ", f.Object)))},
	}
	if f.Waived != "" {
		result.Suppressions = []sarifSuppression{{"external", f.Waived}}
	}
	// An annotation shows on the lines of a pull request, and those are TO's, whichever way the fault lies.
	places := slices.Clone(f.Evidence)
	inTo := func(place string) bool {
		rest, ok := strings.CutPrefix(filepath.Clean(place), filepath.Clean(r.To.Path))
		return ok && (r.To.Path == "." || strings.HasPrefix(rest, "/") || strings.HasPrefix(rest, ":"))
	}
	if i := slices.IndexFunc(places, inTo); i > 0 {
		places[0], places[i] = places[i], places[0]
	}
	for _, place := range places {
		if location, ok := locationOf(place); ok && result.Locations == nil {
			result.Locations = []sarifLocation{location}
		} else if ok {
			result.Related = append(result.Related, location)
		}
	}
	return result
}

var fileAndLine = regexp.MustCompile(`^(?s)(.+):(\d+)$`)

// locationOf gives a path below the working directory relative to it, which is how code scanning finds a file.
func locationOf(place string) (location sarifLocation, ok bool) {
	parts := fileAndLine.FindStringSubmatch(place)
	if parts == nil {
		return location, false
	}
	uri := url.URL{Path: filepath.Clean(parts[1])}
	if filepath.IsAbs(uri.Path) {
		here, _ := os.Getwd()
		if relative, err := filepath.Rel(here, uri.Path); err == nil && filepath.IsLocal(relative) {
			uri.Path = relative
		} else {
			uri.Scheme = "file"
		}
	}
	location.Physical.Artifact.URI = uri.String()
	location.Physical.Region.StartLine, _ = strconv.Atoi(parts[2])
	return location, true
}
