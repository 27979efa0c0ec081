package tether

import (
	"strings"
	"sync"
)

const (
	tailBytes = 32 << 10
	tailLines = 12
)

// Tail is a writer that keeps the end of a child's output, to say why it failed.
type Tail struct {
	mu   sync.Mutex
	text []byte
	cut  bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if len(t.text) > 2*tailBytes {
		t.text, t.cut = append(t.text[:0], t.text[len(t.text)-tailBytes:]...), true
	}
	return len(p), nil
}

// String returns the last lines, each of them whole.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.Split(strings.TrimSpace(string(t.text)), "\n")
	if t.cut {
		lines = lines[1:]
	}
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
