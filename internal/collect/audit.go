package collect

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// Audit works out what came of someone else's deployment of the objects, from the live set and dry runs.
// It returns the writes and refusals, and the objects that the server would take and that were not applied.
// A deployer that failed may have been refused a mere removal, so then every object is tried.
func Audit(ctx context.Context, client *kube.Client, objects []*release.Object, live object.Set, failed bool, patience time.Duration) (evidence.Record, []*release.Object, error) {
	type trial struct {
		stored *unstructured.Unstructured
		answer *evidence.Answer
	}
	trials, err := kube.Each(ctx, objects, func(ctx context.Context, o *release.Object) (t trial, err error) {
		now := live[o.Key()]
		if now != nil && (o.CreateOnly || !failed && len(unmet(o, now)) == 0) {
			return trial{stored: now}, nil
		}
		t.answer, err = Ask(ctx, patience, func() (err error) {
			t.stored, err = client.Apply(ctx, o.Unstructured, kube.ApplyOptions{DryRun: true})
			return err
		})
		if t.answer != nil && now != nil {
			SortUpdate(ctx, client, o.Unstructured, t.answer)
		}
		return t, err
	})
	var record evidence.Record
	var unapplied []*release.Object
	if err != nil {
		return record, nil, err
	}
	for i, o := range objects {
		switch t, now := trials[i], live[o.Key()]; {
		case t.answer != nil:
			record.Refusals = append(record.Refusals, &evidence.Refusal{Act: evidence.Apply, Object: o, Answer: *t.answer})
		case now == nil && object.Has(o.Unstructured, "spec", "ttlSecondsAfterFinished"), now != nil && o.CreateOnly:
		case now == nil, len(unmet(o, now)) > len(unmet(o, t.stored)):
			unapplied = append(unapplied, o)
		case !failed:
			record.Writes = append(record.Writes, evidence.Write{Object: o, Stored: now})
		}
	}
	return record, unapplied, nil
}

func unmet(o *release.Object, stored *unstructured.Unstructured) []object.Difference {
	return evidence.Write{Object: o, Stored: stored}.Unmet()
}
