// Package itinerary holds what a rehearsal and a check have in common: the legs from one release to
// the next and back, and the account of what went wrong on them. It does no I/O.
package itinerary

import (
	"maps"
	"slices"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/rules"
)

// Input is what to judge. None may be nil, though the last three may be empty.
type Input struct {
	From, To *release.Release
	// With is what the releases presume.
	With *release.Release
	// Objects exist before the upgrade, and ObjectsAfter are made between it and the rollback.
	Objects, ObjectsAfter *release.Release
}

// All lists the parts of the input, the releases last.
func (in Input) All() []*release.Release {
	return []*release.Release{in.With, in.ObjectsAfter, in.Objects, in.From, in.To}
}

// Manifests returns one manifest for every object that the input names.
func (in Input) Manifests() object.Set {
	manifests := object.Set{}
	for _, part := range in.All() {
		for _, o := range slices.Concat(part.Removals, part.Objects) {
			manifests.Add(o.Unstructured)
		}
	}
	return manifests
}

// AssumedServices lists the Services of webhooks whose backend no part of the input brings: an operator may
// make it. But a webhook that has one in either release has lost it in the other, and a new one whose
// Service comes without pods never had it.
func (in Input) AssumedServices() []object.Key {
	defined := object.Set{}
	var hooks []object.Webhook
	backed := map[object.Key]bool{}
	for _, r := range in.All() {
		maps.Copy(defined, r.Set())
		for _, hook := range r.Set().Webhooks() {
			hooks = append(hooks, hook)
			backed[hook.Owner] = backed[hook.Owner] || len(defined.Backends(hook)) > 0
		}
	}
	var assumed []object.Key
	for _, hook := range hooks {
		service := defined[hook.Service]
		inUse := in.From.Get(hook.Owner) != nil || in.With.Get(hook.Owner) != nil
		// One with no selector has its endpoints made by hand.
		unseen := !backed[hook.Owner] && (service == nil || inUse) || service != nil && !object.Has(service, "spec", "selector")
		if hook.Service.Name != "" && unseen && !slices.Contains(assumed, hook.Service) {
			assumed = append(assumed, hook.Service)
		}
	}
	return assumed
}

// Leg is one move between releases, and what users do after it.
type Leg struct {
	Name string
	rules.Change
	// Restore are users' objects that another cluster accepted, and Create are new ones. Either may be nil.
	Restore, Create *release.Release
	// Again is true for the second upgrade.
	Again bool
}

// Blamed returns the direction that the leg's findings get.
func (l Leg) Blamed() finding.Direction {
	if l.Again {
		return finding.Rollback
	}
	return l.Direction
}

// Creates returns the users' objects to make after the deployer has done what is in record.
// Those that are due after an upgrade wait for one that went through.
func (l Leg) Creates(record evidence.Record) *release.Release {
	if l.From != nil && partial(record) {
		return nil
	}
	return l.Create
}

// Player plays a leg on one cluster, and returns what happened.
type Player func(Leg) (evidence.Record, error)

// Travel plays the legs in turn. onCluster must call its argument with the player of a cluster
// that holds nothing of the releases. It is called once or twice.
func Travel(in Input, onCluster func(func(Player) error) error) error {
	upgrade := rules.Change{Direction: finding.Upgrade, From: in.From, To: in.To}
	andBack := func(play Player) error {
		if _, err := play(Leg{Name: "rollback", Change: rules.Change{Direction: finding.Rollback, From: in.To, To: in.From}}); err != nil {
			return err
		}
		_, err := play(Leg{Name: "upgrade again", Change: upgrade, Again: true})
		return err
	}
	var refused bool
	err := onCluster(func(play Player) error {
		if _, err := play(Leg{Name: "install", Change: rules.Change{Direction: finding.Install, To: in.From}, Create: in.Objects}); err != nil {
			return err
		}
		record, err := play(Leg{Name: "upgrade", Change: upgrade, Create: in.ObjectsAfter})
		if refused = partial(record); refused || err != nil {
			return err
		}
		return andBack(play)
	})
	if err != nil || !refused {
		return err
	}
	// Half an upgrade is not what a rollback will start from, once the refusal has been dealt with.
	return onCluster(func(play Player) error {
		if _, err := play(Leg{Name: "fresh install", Change: rules.Change{Direction: finding.Upgrade, To: in.To}, Restore: in.Objects, Create: in.ObjectsAfter}); err != nil {
			return err
		}
		return andBack(play)
	})
}

// partial reports whether a deployer was kept from applying something that an empty cluster might take.
func partial(record evidence.Record) bool {
	return record.Failure != nil && record.Failure.Status != "" && len(record.Failure.Unapplied) > 0 ||
		slices.ContainsFunc(record.Refusals, func(r *evidence.Refusal) bool {
			return r.Act == evidence.Apply && r.Reason != evidence.NotServed && record.Before[r.Object.Key()] != nil
		})
}
