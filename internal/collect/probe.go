package collect

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

const (
	// ProbeAnnotation is what is written to an object to make the server store it anew.
	ProbeAnnotation = "changeover.dev/probe"
	userManager     = "changeover-user"
	probeManager    = "changeover-probe"
)

// Prober plays the users of a release: it makes their objects, and after each move uses them in the
// ways that make a hidden fault show. It writes, so it is for clusters that are there to be rehearsed on.
type Prober struct {
	Client   *kube.Client
	Timeline *evidence.Timeline
	// Patience is how long a refusal that may pass is tried again.
	Patience time.Duration
}

// Sample is a user's object that exists.
type Sample struct {
	Object *release.Object
	// Held is the object as it was last seen.
	Held *unstructured.Unstructured
	// Relabelled is true if its versions are converted only in name, which damages what is stored.
	Relabelled bool

	// refused holds the words of earlier refusals, which are no news when they come again.
	refused []string
}

// Create makes a user's object, its status too. It returns no sample if the object itself is refused.
func (p *Prober) Create(ctx context.Context, o *release.Object, act evidence.Act) (*Sample, *evidence.Refusal, error) {
	s := &Sample{Object: o}
	options := kube.ApplyOptions{Manager: userManager}
	answer, err := Ask(ctx, p.Patience, func() (err error) {
		s.Held, err = p.Client.Apply(ctx, o.Unstructured, options)
		// In a cluster that had come this way, the object would be there without the field.
		if answer, _ := evidence.AnswerOf(err); answer.Reason == evidence.UnknownField && act == evidence.Restore {
			s.Held, err = p.Client.Create(ctx, o.Unstructured)
		}
		return err
	})
	if answer != nil || err != nil {
		return nil, p.refusal(act, o, answer), err
	}
	p.Timeline.Add(evidence.Moment{What: evidence.Created, Object: o.Ref()})
	if object.BuiltIn(o.Key().GroupKind) {
		// Its status is its controller's business. A copy may clash with the original, over a port say.
		if answer, err = Ask(ctx, 0, func() error { return p.tryCopy(ctx, s) }); answer != nil {
			s.refused = []string{answer.Message}
		}
		return s, nil, err
	}
	answer, err = Ask(ctx, p.Patience, func() error {
		stored, err := p.Client.ApplyStatus(ctx, o.Unstructured, options)
		if stored != nil {
			s.Held = stored
		}
		return err
	})
	return s, p.refusal(act, o, answer), err
}

// Probe writes to the sample as a controller would and compares it with what it held, applies to it as
// its owner would, and dry-runs a copy. It sets s.Held to nil if the object is gone.
func (p *Prober) Probe(ctx context.Context, s *Sample, mark string) (evidence.Record, error) {
	var record evidence.Record
	var now *unstructured.Unstructured
	var answered *evidence.Answer
	try := func(act evidence.Act, request func() error) (err error) {
		if answered, err = Ask(ctx, p.Patience, request); answered != nil && !slices.Contains(s.refused, answered.Message) {
			s.refused = append(s.refused, answered.Message)
			record.Refusals = append(record.Refusals, p.refusal(act, s.Object, answered))
		}
		return err
	}

	err := try(evidence.Use, func() (err error) {
		now, err = p.Client.Find(ctx, s.Object.Unstructured)
		return err
	})
	if err != nil || answered != nil {
		return record, err
	}
	if now == nil {
		s.Held = nil
		return record, nil
	}
	// In the version that is served, which shows managed fields that name another; then in the user's own.
	// This goes before the write, at which the server would drop such managed fields.
	for _, version := range slices.Compact([]string{now.GroupVersionKind().Version, s.Object.GroupVersionKind().Version}) {
		if err := try(evidence.Use, func() error { return p.tryApply(ctx, s, version) }); err != nil {
			return record, err
		}
	}
	if err := try(evidence.Use, func() error {
		written, err := p.Client.Annotate(ctx, now, ProbeAnnotation, mark)
		if err == nil {
			now = written
		}
		return err
	}); err != nil {
		return record, err
	}
	record.Comparisons = []evidence.Comparison{{Object: s.Object, Held: s.Held, Now: now}}
	s.Held = now
	p.Timeline.Add(evidence.Moment{What: evidence.Probed, Object: s.Object.Ref()})
	err = try(evidence.Copy, func() error { return p.tryCopy(ctx, s) })
	return record, err
}

func (p *Prober) tryApply(ctx context.Context, s *Sample, version string) error {
	stub := object.Stub(s.Object.Key(), version)
	stub.SetAnnotations(map[string]string{ProbeAnnotation: "applied"})
	_, err := p.Client.Apply(ctx, stub, kube.ApplyOptions{Manager: probeManager, DryRun: true})
	return err
}

// tryCopy uses the object's own name, since some schemas and policies allow only one.
func (p *Prober) tryCopy(ctx context.Context, s *Sample) error {
	source := s.Held
	if object.BuiltIn(s.Object.Key().GroupKind) || s.Relabelled {
		source = s.Object.Unstructured
	}
	_, err := p.Client.TryCreate(ctx, source)
	if answer, _ := evidence.AnswerOf(err); answer.Reason == evidence.OverQuota {
		return nil // The original uses it up.
	}
	return err
}

func (p *Prober) refusal(act evidence.Act, o *release.Object, answer *evidence.Answer) *evidence.Refusal {
	if answer == nil {
		return nil
	}
	p.Timeline.Add(evidence.Moment{What: evidence.Refused, Object: o.Ref(), Detail: answer.Message})
	return &evidence.Refusal{Act: act, Object: o, Answer: *answer}
}
