package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/lab"
	"github.com/changeover-project/changeover/internal/lab/node"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/rollout"
)

// A simulated pod starts at once, so a fault that holds for a second is there to stay. A real one
// pulls its image, waits for a certificate, and may die once or twice before its peers are up.
var (
	simulatedLimits = rollout.Limits{Patience: time.Second, Silence: 20 * time.Second}
	realPatience    = 30 * time.Second
)

// stage is one cluster that legs are played on.
type stage struct {
	*rehearsal
	// lab is nil on the user's own cluster.
	lab     *lab.Lab
	client  *kube.Client
	engine  *rollout.Engine
	prober  *collect.Prober
	catchUp *catchUp
	minor   int

	// made holds what this rehearsal may write to and must remove: nothing that was there before it.
	made object.Set
	// live is the cluster as the last leg left it.
	live    object.Set
	samples []*collect.Sample
	assumed []object.Key
}

func (r *rehearsal) open(ctx context.Context) (*stage, error) {
	s := &stage{rehearsal: r, made: object.Set{}, live: object.Set{}}
	config := r.Cluster
	if config != nil {
		r.Progress.Begin("cluster", config.Host)
	} else {
		r.Progress.Begin("lab", "starting etcd, kube-apiserver and kube-controller-manager")
		var err error
		if s.lab, err = lab.Start(ctx, r.Programs); err != nil {
			return nil, err
		}
		config = s.lab.Config
	}
	if err := s.connect(ctx, config); err != nil {
		if s.lab != nil {
			err = errors.Join(err, s.lab.Close())
		}
		return nil, err
	}
	r.Progress.End("Kubernetes "+r.report.Kubernetes, nil)
	return s, nil
}

func (s *stage) connect(ctx context.Context, config *rest.Config) (err error) {
	if s.client, err = kube.NewClient(config); err != nil {
		return err
	}
	first, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	if s.report.Kubernetes, s.minor, err = s.client.Version(first); err != nil {
		return fmt.Errorf("cannot reach the cluster at %s: %w; check --kubeconfig, or leave it out to use a lab", config.Host, err)
	}
	if err := s.claim(first); err != nil {
		return err
	}
	standIn, err := s.client.Find(first, object.Stub(object.Key{GroupKind: object.Node, Name: node.Name}, "v1"))
	simulated := err == nil && standIn != nil && standIn.GetLabels()[node.SimulatedLabel] == "true"
	limits := rollout.Limits{Patience: realPatience, Silence: s.Timeout}
	if simulated {
		limits = simulatedLimits
	}
	limits.Timeout = s.Timeout

	cache := kube.NewCache(s.client)
	collect.Follow(cache, s.manifests, &s.timeline)
	s.catchUp = newCatchUp(ctx, s.client, s.made, min(s.Timeout, catchUpLimit), s.status)
	s.prober = &collect.Prober{Client: s.client, Timeline: &s.timeline, Patience: limits.Patience}
	s.engine = &rollout.Engine{
		Client: s.client, Cache: cache, Timeline: &s.timeline, Limits: limits, Simulated: simulated,
		Status: s.status, Changed: s.catchUp.after,
	}
	return nil
}

func (s *stage) status(text string) { s.Progress.Status(s.ledger.Redactor.Replace(text)) }

// look reads all that the input names or depends on.
func (s *stage) look(ctx context.Context) (object.Set, error) {
	snapshot, err := collect.TakeSnapshot(ctx, s.client, s.manifests)
	if err != nil {
		return nil, err
	}
	for key := range snapshot.Denied {
		return nil, fmt.Errorf("you may not read %s; rehearse as a cluster administrator", key)
	}
	return snapshot.Live, nil
}

func (s *stage) close(ctx context.Context) error {
	if s.lab != nil {
		s.engine.Cache.Close()
		return s.lab.Close()
	}
	defer s.engine.Cache.Close()
	return s.tearDown(ctx)
}
