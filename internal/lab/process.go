package lab

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/discovery"

	"github.com/changeover-project/changeover/internal/tether"
)

// startTimeout is generous: several labs may start at once on a small machine.
const startTimeout = 2 * time.Minute

// process is one of the lab's programs.
type process struct {
	name string
	log  tether.Tail
	// err says how it ended, once ended is closed.
	err   error
	ended chan struct{}
}

func (l *Lab) spawn(name string, args ...string) (*process, error) {
	p := &process{name: name, ended: make(chan struct{})}
	cmd := l.group.Command(l.life, l.programs.Path(name), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = l.group.Dir, &p.log, &p.log
	// The user's environment stays out: a proxy or an ETCD_ variable in it would redirect the programs.
	cmd.Env = []string{
		"HOME=" + l.group.Dir, "TMPDIR=" + l.group.Dir,
		// A webhook with no caBundle is verified against these, so it works even before one is injected.
		"SSL_CERT_FILE=" + l.path("ca.crt"),
		// They are short-lived, and spend much of their start collecting garbage.
		"GOGC=300",
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	l.running.Go(func() {
		_ = cmd.Wait() // Ending at all is the fault.
		p.err = fmt.Errorf("%s ended (%s). The end of its log:\n%s", name, cmd.ProcessState, &p.log)
		close(p.ended)
	})
	return p, nil
}

// dependOn ends the lab when p ends.
func (l *Lab) dependOn(p *process) {
	l.running.Go(func() {
		<-p.ended
		l.stop(p.err)
	})
}

// await returns once ready succeeds. It fails at once if a program ends. A program that is starting
// has no way to announce itself, so this is the one wait that polls.
func (l *Lab) await(ctx context.Context, p *process, ready func(context.Context) error) error {
	deadline := time.Now().Add(startTimeout)
	poll := time.NewTicker(25 * time.Millisecond)
	defer poll.Stop()
	for {
		attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
		err := ready(attempt)
		cancel()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s is not ready after %s: %w. The end of its log:\n%s", p.name, startTimeout, err, &p.log)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.Done():
			return l.Err()
		case <-p.ended:
			return p.err
		case <-poll.C:
		}
	}
}

// awaitPath returns once the API server serves path.
func (l *Lab) awaitPath(ctx context.Context, p *process, path string) error {
	client, err := discovery.NewDiscoveryClientForConfig(l.Config)
	if err != nil {
		return err
	}
	return l.await(ctx, p, func(ctx context.Context) error {
		return client.RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error()
	})
}
