// Package lab runs a throwaway Kubernetes control plane: real etcd, kube-apiserver and
// kube-controller-manager as child processes, with stand-ins for the node and for webhook backends.
//
// It listens on loopback only, with credentials made for the one run, and every call that the API
// server makes ends in this process. Nothing of it outlives this process.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/changeover-project/changeover/internal/lab/backend"
	"github.com/changeover-project/changeover/internal/lab/node"
	"github.com/changeover-project/changeover/internal/lab/programs"
	"github.com/changeover-project/changeover/internal/tether"
)

// Lab is a running control plane. Close it when done.
type Lab struct {
	// Config is an administrator's.
	Config *rest.Config
	// Backends answers the API server's calls to webhooks and aggregated APIs.
	Backends *backend.Simulator

	programs programs.Set
	group    *tether.Group
	ca       *authority

	life    context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

var errClosed = errors.New("the lab was closed")

// Start starts a lab and returns once its controllers are at work. ctx bounds the start, not the lab's life.
func Start(ctx context.Context, set programs.Set) (*Lab, error) {
	group, err := tether.New("", "changeover-lab-")
	if err != nil {
		return nil, fmt.Errorf("the lab cannot start: %w", err)
	}
	l := &Lab{programs: set, group: group}
	l.life, l.stop = context.WithCancelCause(context.Background())
	if err := l.start(ctx); err != nil {
		// The death of one program stops the others, which explains whatever else went wrong.
		err = fmt.Errorf("the lab cannot start: %w", cmp.Or(l.Err(), err))
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) start(ctx context.Context) (err error) {
	if l.ca, err = newAuthority(); err != nil {
		return err
	}
	egress, err := net.Listen("unix", l.path(egressSocket))
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a shorter path", err)
	}
	context.AfterFunc(l.life, func() { _ = egress.Close() })
	if err := l.startAPIServer(ctx); err != nil {
		return err
	}
	controllers, err := l.startControllerManager()
	if err != nil {
		return err
	}
	if err := l.startStandIns(ctx, egress); err != nil {
		return err
	}
	// The default account is the work of a controller, and no pod is admitted without it.
	return l.awaitPath(ctx, controllers, "/api/v1/namespaces/default/serviceaccounts/default")
}

func (l *Lab) startStandIns(ctx context.Context, egress net.Listener) error {
	client, err := kubernetes.NewForConfig(l.Config)
	if err != nil {
		return err
	}
	dynamicClient, err := dynamic.NewForConfig(l.Config)
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	standIn, err := node.New(ctx, client, factory)
	if err != nil {
		return err
	}
	l.Backends = backend.NewSimulator(factory, l.ca.serving)
	factory.Start(l.life.Done())
	l.running.Go(func() { standIn.Run(l.life); factory.Shutdown() })
	l.running.Go(func() { l.Backends.Serve(l.life, egress) })
	l.running.Go(func() { backend.Inject(l.life, dynamicClient, l.ca.pem) })
	return nil
}

// Done is closed when the lab has been closed, or one of its programs has died. Err then says which.
func (l *Lab) Done() <-chan struct{} { return l.life.Done() }

// Err is nil while the lab runs.
func (l *Lab) Err() error { return context.Cause(l.life) }

// Close kills the programs and removes their files.
func (l *Lab) Close() error {
	l.stop(errClosed)
	l.running.Wait()
	return l.group.Close()
}

func (l *Lab) path(name string) string { return filepath.Join(l.group.Dir, name) }
