package rehearsal

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
)

// catchUpLimit outlasts the 30 s for which an API server may not know a policy's new parameter kind.
const catchUpLimit = 40 * time.Second

// catchUp waits until the API server acts on what has been written.
//
// The server serves CRDs, calls webhooks and evaluates policies from caches that lag by up to seconds,
// and no status says when they have caught up. A rehearsal is fast enough to slip through, and would
// find a fault in one run and miss it in the next. Each cache takes changes in order, so catchUp writes
// a canary after the real change, and dry-runs a request until the answer shows the canary.
type catchUp struct {
	// life bounds the watches that outlast a call.
	life   context.Context
	client *kube.Client
	// own holds the manifests of the objects that may be written to.
	own    object.Set
	limit  time.Duration
	id     string
	status func(string)

	mu      sync.Mutex
	planted object.Set
	params  map[schema.GroupVersionKind]paramWatch
	unseen  map[string]bool
}

// paramWatch tells when the policies' view of a parameter kind has left a generation of its CRD behind.
type paramWatch struct {
	generation int64
	retired    <-chan struct{}
}

func newCatchUp(life context.Context, client *kube.Client, own object.Set, limit time.Duration, status func(string)) *catchUp {
	return &catchUp{
		life: life, client: client, own: own, limit: limit, status: status, id: "changeover-" + rand.String(8),
		planted: object.Set{}, params: map[schema.GroupVersionKind]paramWatch{}, unseen: map[string]bool{},
	}
}

// after returns once the server acts on the changes to these objects.
func (c *catchUp) after(ctx context.Context, changed []object.Key) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	kinds := map[schema.GroupKind]bool{}
	var policies, mutating bool
	for _, key := range changed {
		kinds[key.GroupKind] = true
		if object.AdmissionPolicy(key.GroupKind) {
			policies = true
			mutating = mutating || key.GroupKind != object.ValidatingPolicy && key.GroupKind != object.ValidatingBinding
		}
	}
	var canaries []canary
	if kinds[object.CRD] {
		canaries = append(canaries, schemaCanary(c.id))
	}
	for _, kind := range []schema.GroupKind{object.MutatingWebhooks, object.ValidatingWebhooks} {
		if kinds[kind] {
			canaries = append(canaries, webhookCanary(c.id, kind))
		}
	}
	for _, bird := range canaries {
		if err := c.send(ctx, bird); err != nil {
			return err
		}
	}
	if err := c.parameters(ctx, kinds, policies); err != nil || !policies {
		return err
	}
	// Mutating policies are reloaded at the same interval, by a timer of their own.
	if mutating {
		if err := c.send(ctx, policyCanary(c.id)); err != nil {
			return err
		}
	}
	return c.send(ctx, policyCanary(c.id))
}

// parameters brings up to date what the policies see of their parameters, where those are custom resources.
func (c *catchUp) parameters(ctx context.Context, changed map[schema.GroupKind]bool, policiesChanged bool) error {
	for _, manifest := range c.own.List(object.ValidatingPolicy, "") {
		kind, _ := object.ParamKind(manifest)
		if object.BuiltIn(kind.GroupKind()) || !policiesChanged && !changed[object.CRD] && !changed[kind.GroupKind()] {
			continue
		}
		definition := c.own.Definitions()[kind.GroupKind()]
		if definition == nil {
			continue
		}
		live, err := kube.Each(ctx, []*unstructured.Unstructured{manifest, definition}, c.client.Find)
		if err != nil {
			return err
		}
		if policy, crd := live[0], live[1]; policy != nil && crd != nil {
			if err := c.refresh(ctx, kind, crd.GetGeneration()); err != nil {
				return err
			}
		}
	}
	return nil
}

// refresh writes to the parameters, as their controller would sooner or later: a new schema alone
// sends no event, and would leave the old values in the policies' cache.
func (c *catchUp) refresh(ctx context.Context, kind schema.GroupVersionKind, generation int64) error {
	last := c.touch(ctx, kind)
	if w, known := c.params[kind]; !known || w.generation != generation {
		if known {
			select {
			case <-w.retired:
			case <-time.After(c.limit):
			case <-ctx.Done():
				return ctx.Err()
			}
			last = c.touch(ctx, kind)
		}
		delete(c.params, kind)
		if retired, err := c.client.Retirement(c.life, kind); err == nil {
			c.params[kind] = paramWatch{generation, retired}
		}
	}
	return c.send(ctx, paramCanary(c.id, kind, last))
}

// touch writes to each object of a kind and returns the last, or nil. A refusal here is for the probes to report.
func (c *catchUp) touch(ctx context.Context, kind schema.GroupVersionKind) (last *unstructured.Unstructured) {
	for _, manifest := range c.own.List(kind.GroupKind(), "") {
		if written, err := c.client.Annotate(ctx, object.Stub(object.KeyOf(manifest), kind.Version), collect.ProbeAnnotation, rand.String(8)); err == nil {
			last = written
		}
	}
	return last
}

// send plants a canary and waits for it to show. A cluster's own admission may stand in its way; the
// rehearsal then goes on without the certainty, and says so.
func (c *catchUp) send(ctx context.Context, bird canary) error {
	c.status("waiting for the API server to load " + bird.about)
	for _, u := range bird.objects {
		c.planted.Add(u)
		answer, err := collect.Ask(ctx, 0, func() error {
			_, err := c.client.Apply(ctx, u, kube.ApplyOptions{})
			return err
		})
		if answer != nil || err != nil {
			c.unseen[bird.about] = true
			return err
		}
	}
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, c.limit, true, func(ctx context.Context) (bool, error) {
		_, err := c.client.Apply(ctx, bird.probe, kube.ApplyOptions{DryRun: true})
		answer, _ := evidence.AnswerOf(err)
		switch {
		case err == nil, apierrors.IsNotFound(err):
			return false, nil
		case bird.seenIn(answer):
			return true, nil
		case bird.pendingIn(answer):
			return false, nil
		}
		return false, err
	})
	if err != nil {
		c.unseen[bird.about] = true
	}
	return ctx.Err()
}

// canaries returns the objects that have been planted.
func (c *catchUp) canaries() []*unstructured.Unstructured {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.planted))
}

// missed says which changes the server could not be seen to act on.
func (c *catchUp) missed() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.unseen))
}
