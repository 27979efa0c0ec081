package plan

import (
	"cmp"
	"slices"

	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// payload orders an OpenShift payload as the cluster-version operator does.
func payload(install bool, r *release.Release) Plan {
	order := orderOf(r)
	var p Plan
	if install {
		// Levels do not count here. The operator retries until all is applied, which ends as the inferred order does.
		for _, run := range runs(r.Objects, func(a, b *release.Object) bool { return !isJob(a) && !isJob(b) }) {
			p = append(p, Stage{Lanes: []Lane{order.lane(run)}, Barrier: true})
		}
		return p
	}
	objects := slices.Concat(r.Objects, r.Removals)
	slices.SortFunc(objects, func(a, b *release.Object) int { return cmp.Compare(a.Position, b.Position) })
	for _, run := range runs(objects, func(a, b *release.Object) bool { return a.Level == b.Level && !isJob(a) && !isJob(b) }) {
		stage := Stage{Level: run[0].Level, Barrier: true}
		// Files whose names give no level have no component either, and so make one serial lane.
		for _, component := range groups(run, func(o *release.Object) string { return o.Component }, cmp.Compare) {
			var lane Lane
			for _, o := range component {
				step := Step{Objects: []*release.Object{o}}
				if slices.Contains(r.Removals, o) {
					step.Verb = Delete
				} else {
					step.Await = filter(step.Objects, isFoundation)
				}
				lane = append(lane, step)
			}
			stage.Lanes = append(stage.Lanes, lane)
		}
		p = append(p, stage)
	}
	return p
}

func isJob(o *release.Object) bool { return o.Key().GroupKind == object.Job }

// runs cuts objects, in their order, wherever two neighbours do not belong together.
func runs(objects []*release.Object, together func(a, b *release.Object) bool) [][]*release.Object {
	var cut [][]*release.Object
	for i, o := range objects {
		if i == 0 || !together(objects[i-1], o) {
			cut = append(cut, nil)
		}
		cut[len(cut)-1] = append(cut[len(cut)-1], o)
	}
	return cut
}
