package report

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"

	"github.com/changeover-project/changeover/internal/finding"
)

// terminal is what a writer can show. The zero value is a pipe or a file.
type terminal struct {
	width  int
	colour bool
}

func terminalOf(w io.Writer) terminal {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" {
		return terminal{}
	}
	width, _, err := term.GetSize(int(f.Fd()))
	if err != nil || width < 20 {
		width = 80
	}
	return terminal{width: width, colour: os.Getenv("NO_COLOR") == ""}
}

var (
	bold  = lipgloss.NewStyle().Bold(true)
	faint = lipgloss.NewStyle().Faint(true)
)

func styleOf(severity finding.Severity) lipgloss.Style {
	switch severity {
	case finding.Blocker:
		return bold.Foreground(lipgloss.Red)
	case finding.Warning:
		return bold.Foreground(lipgloss.Yellow)
	case finding.Info:
		return bold.Foreground(lipgloss.Blue)
	}
	return bold.Foreground(lipgloss.Green)
}

func (t terminal) paint(style lipgloss.Style, text string) string {
	if !t.colour {
		return text
	}
	return style.Render(text)
}

// Printable returns text with its control characters spelled out, so that it cannot move a
// terminal's cursor, change its colours or reverse a line. Line feeds stay.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\t':
			b.WriteByte(' ')
		case r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// oneLine is Printable for text that must not start a line of its own.
func oneLine(text string) string { return Printable(strings.ReplaceAll(text, "\n", " ")) }
