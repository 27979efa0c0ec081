package report

import (
	"embed"
	"html/template"
	"io"

	"github.com/changeover-project/changeover/internal/finding"
)

//go:embed page.html page.css
var pageFiles embed.FS

// writeHTML writes one page that has no script and loads nothing.
func writeHTML(w io.Writer, r *Report) error {
	laid := chartOf(r)
	t, err := template.New("page.html").Funcs(template.FuncMap{
		"number": func(index int) int { return index + 1 },
		"unused": unusedWaiver,
		"rowOf":  func(o finding.Object) int { return laid.ids[identity(o)] },
	}).ParseFS(pageFiles, "page.html", "page.css")
	if err != nil {
		return err
	}
	return t.Execute(w, struct {
		*Report
		Verdicts []verdict
		Chart    *chart
	}{r, r.verdicts(), laid})
}
