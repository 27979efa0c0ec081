package evidence

import (
	"slices"
	"sync"
	"time"

	"github.com/changeover-project/changeover/internal/finding"
)

// Happening is the sort of a Moment. The values appear in JSON reports.
type Happening string

// What a deployer or a user did to an object.
const (
	Created    Happening = "created"
	Configured Happening = "configured"
	Unchanged  Happening = "unchanged"
	Deleted    Happening = "deleted"
	Refused    Happening = "refused"
	Probed     Happening = "probed"
)

// What the cluster did about it.
const (
	Healthy      Happening = "healthy"
	Stalled      Happening = "stalled"
	PodCreated   Happening = "pod-created"
	PodReady     Happening = "pod-ready"
	PodEnded     Happening = "pod-ended"
	NormalEvent  Happening = "event"
	WarningEvent Happening = "warning-event"
)

// Moment is one thing that happened to an object.
type Moment struct {
	At   time.Time `json:"at"`
	What Happening `json:"what"`
	// Object is the workload, for what happened to its pods and ReplicaSets.
	Object finding.Object `json:"object"`
	Pod    string         `json:"pod,omitempty"`
	Detail string         `json:"detail,omitempty"`
}

// Leg is one stretch of a run, such as the upgrade.
type Leg struct {
	Name string `json:"name"`
	// Direction is the one that its findings are blamed on.
	Direction finding.Direction `json:"direction"`
	// Release is the name of the release that it deploys.
	Release string    `json:"release"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
}

// Timeline gathers moments from any number of goroutines. The zero value is ready to use.
type Timeline struct {
	mu      sync.Mutex
	moments []Moment
}

// Add records that m happened now.
func (t *Timeline) Add(m Moment) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m.At = time.Now()
	t.moments = append(t.moments, m)
}

// Moments returns what has happened so far, oldest first.
func (t *Timeline) Moments() []Moment {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.moments)
}
