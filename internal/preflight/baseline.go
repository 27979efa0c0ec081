package preflight

import (
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/schema"
)

// running is what findings call the baseline when there is no FROM.
const running = "the running release"

// baseline returns the live form of a release. An object that the release leaves as it is stands as its
// manifest, so that it counts as unchanged; so does one that cannot be read.
func (l *live) baseline(to *release.Release) *release.Release {
	var objects []*release.Object
	for _, o := range to.Objects {
		switch u := l.snapshot.Live[o.Key()]; {
		case o.Hook != nil:
		case u != nil && !settled(o, u, l.trials[o]):
			was := release.LiveObject(u)
			was.Level, was.Component, was.CreateOnly, was.Position = o.Level, o.Component, o.CreateOnly, o.Position
			objects = append(objects, was)
		case u != nil, l.snapshot.Denied[o.Key()] != nil:
			delete(l.trials, o)
			objects = append(objects, o)
		}
	}
	from := release.Of(running, objects)
	from.Payload = to.Payload
	return from
}

// settled reports whether deploying a manifest would change nothing. What only the live object has may be
// just what the manifest takes away, which takes a trial to tell from a default.
func settled(o *release.Object, live *unstructured.Unstructured, trial *evidence.Trial) bool {
	covers := func(want, got *unstructured.Unstructured) bool {
		return len(evidence.Write{Object: release.LiveObject(object.Intent(want, true)), Stored: got}.Unmet()) == 0
	}
	labels := len(object.Missing(map[string]any{"metadata": map[string]any{"labels": object.Fields("metadata", "labels").In(o.Object)}}, live.Object)) == 0
	switch kind := o.Key().GroupKind; {
	case kind == object.CRD:
		var schemas schema.Cache
		was, now := schemas.Read(live).Spec, schemas.Read(o.Unstructured).Spec
		was.Conversion.Webhook, now.Conversion.Webhook = nil, nil
		return equality.Semantic.DeepEqual(was, now) && labels && covers(o.Unstructured, live) && (trial == nil || trial.Answer == nil)
	case trial == nil:
		return !object.KeepsPods(kind) && labels && covers(o.Unstructured, live)
	case trial.Answer != nil:
		return false
	case kind == object.Namespace:
		return maps.Equal(live.GetLabels(), trial.Stored.GetLabels())
	}
	return labels && covers(trial.Stored, live) && covers(live, trial.Stored)
}
