package report

import (
	"fmt"
	"io"
	"sync"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/changeover-project/changeover/internal/finding"
)

const (
	redrawInterval = 100 * time.Millisecond
	// logInterval is how long a pipe hears nothing before it is told what a phase is waiting for.
	logInterval = 5 * time.Second
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Progress shows the phases of a run: on a terminal as one line that is redrawn, and elsewhere as
// plain lines. It is safe for concurrent use. A reader that has gone away does not stop the run.
type Progress struct {
	out io.Writer
	terminal
	stop    chan struct{}
	stopped sync.WaitGroup

	mu            sync.Mutex
	phase, status string
	// logged is the status that a pipe was last told, and loggedAt when.
	logged          string
	began, loggedAt time.Time
}

// NewProgress starts showing progress on out. Close it before writing anything else there.
func NewProgress(out io.Writer) *Progress {
	p := &Progress{out: out, terminal: terminalOf(out), stop: make(chan struct{})}
	p.stopped.Go(func() {
		ticker := time.NewTicker(redrawInterval)
		defer ticker.Stop()
		for frame := 0; ; frame++ {
			select {
			case <-p.stop:
				return
			case <-ticker.C:
				p.tick(frame)
			}
		}
	})
	return p
}

// Begin starts a phase.
func (p *Progress) Begin(phase, status string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.phase, p.status, p.began, p.loggedAt = phase, status, time.Now(), time.Now()
}

// Status says what the phase is doing now.
func (p *Progress) Status(status string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status = status
}

// Note prints a line that stays.
func (p *Progress) Note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.print(oneLine(text) + "\n")
}

// End ends the phase with a line that stays.
func (p *Progress) End(summary string, found []finding.Finding) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(found) > 0 {
		summary += ": " + tally(found)
	}
	line := fmt.Sprintf("%-13s %5.1fs  %s\n", p.phase, time.Since(p.began).Seconds(), oneLine(summary))
	if p.width > 0 {
		mark := map[finding.Severity]string{finding.Blocker: "✗", finding.Warning: "!", finding.Info: "✓", "": "✓"}[worst(found)]
		line = p.paint(styleOf(worst(found)), mark) + " " + line
	}
	p.print(line)
	p.phase = ""
}

// Close stops the drawing, and clears an unfinished line.
func (p *Progress) Close() {
	close(p.stop)
	p.stopped.Wait()
	p.print("")
}

func (p *Progress) tick(frame int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := fmt.Sprintf("%-13s %5.1fs  %s", p.phase, time.Since(p.began).Seconds(), oneLine(p.status))
	switch {
	case p.phase == "":
	case p.width > 0:
		// A line that wraps cannot be redrawn.
		p.print(lipgloss.NewStyle().MaxWidth(p.width - 1).Render(string(spinner[frame%len(spinner)]) + " " + line))
	case p.status != p.logged && time.Since(p.loggedAt) >= logInterval:
		p.logged, p.loggedAt = p.status, time.Now()
		p.print(line + " ...\n")
	}
}

func (p *Progress) print(text string) {
	if p.width > 0 {
		text = "\r\x1b[K" + text
	}
	_, _ = io.WriteString(p.out, text)
}
