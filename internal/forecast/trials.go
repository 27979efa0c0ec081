package forecast

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// This file weighs a real server's dry runs against the model.

const gapDependent = "a dry run refused these, but it cannot see what the release brings; the forecast stands in"

// tried returns the real server's refusal of a manifest, if nothing that it depends on changes.
func (m *move) tried(o *release.Object) *evidence.Answer {
	trial := m.Trials[o]
	if trial == nil || !m.live || m.From == nil {
		return nil
	}
	if trial.Mismatch != nil && !m.changesAny(func(key object.Key) bool { return object.Mutates(key.GroupKind) }) {
		m.record.Mismatches = append(m.record.Mismatches, *trial.Mismatch)
	} else if trial.Mismatch != nil {
		m.Gaps.Add(gapDependent, "the ReplicaSet of "+o.Ref().String())
	}
	if trial.Answer != nil && m.dependsOnChange(o, trial.Answer) {
		m.Gaps.Add(gapDependent, o.Ref().String())
		return nil
	}
	return trial.Answer
}

// reconcile weighs the forecast for a workload's pod, which may be nil, against the real server's answer.
func (m *move) reconcile(o *release.Object, forecast *evidence.Answer) *evidence.Answer {
	trial := m.Trials[o]
	switch {
	case trial == nil || !trial.PodTried || m.From == nil:
		return forecast
	case trial.Pod == nil && forecast != nil && forecast.Reason != evidence.OverQuota && !m.dependsOnChange(o, forecast):
		return nil // Mutating admission, say, has mended what the forecast objects to.
	case trial.Pod == nil || !m.live:
		return forecast
	// A dry run counts the old pods, which make room in most rollouts.
	case m.dependsOnChange(o, trial.Pod), trial.Pod.Reason == evidence.OverQuota && !object.Surges(o.Unstructured):
		m.Gaps.Add(gapDependent, "the pods of "+o.Ref().String())
		return forecast
	}
	return trial.Pod
}

// dependsOnChange reports whether the release changes anything that a refusal rests on.
func (m *move) dependsOnChange(o *release.Object, answer *evidence.Answer) bool {
	own := o.Key()
	namespace := object.Key{GroupKind: object.Namespace, Name: own.Namespace}
	if lacked, ok := answer.Lacks(own.Namespace); ok {
		return m.changes(lacked)
	}
	return answer.Reason == evidence.NoNamespace || answer.Reason == evidence.NotYet || m.changesAny(func(key object.Key) bool {
		switch kind := key.GroupKind; {
		case key == namespace && answer.Reason != evidence.Invalid && answer.Reason != evidence.Immutable:
			return m.labelsChange(key)
		case kind == object.CRD:
			defines := m.definedBy(key)
			return defines == own.GroupKind || answer.Reason == evidence.PolicyDenied && m.takesParams(answer.By, defines)
		case answer.Reason == evidence.PolicyDenied:
			return kind == object.ValidatingBinding || key.Name == answer.By && kind == object.ValidatingPolicy || m.takesParams(answer.By, kind) || object.Mutates(kind)
		case answer.By != "" || answer.Reason == evidence.WebhookDown:
			return m.servesWebhook(key, answer.By)
		case answer.Reason == evidence.OverQuota, answer.Reason == evidence.Other:
			return key.Namespace == own.Namespace && (kind == object.ResourceQuota || kind == object.LimitRange) || object.Mutates(kind)
		}
		return false
	})
}

// changes reports whether the leg adds, alters or removes an object.
func (m *move) changes(key object.Key) bool {
	was, now := m.From.Get(key), m.To.Get(key)
	if was == nil || now == nil {
		return was != now
	}
	return m.record.Before[key] == nil || !reflect.DeepEqual(was.Object, now.Object)
}

func (m *move) changesAny(match func(object.Key) bool) bool {
	return slices.ContainsFunc(slices.Concat(m.From.Objects, m.To.Objects), func(o *release.Object) bool { return match(o.Key()) && m.changes(o.Key()) })
}

func (m *move) labelsChange(namespace object.Key) bool {
	was, now := m.From.Get(namespace), m.To.Get(namespace)
	return was == nil || now == nil || !maps.Equal(labelled(was.Unstructured).GetLabels(), labelled(now.Unstructured).GetLabels())
}

func (m *move) definedBy(crd object.Key) apischema.GroupKind {
	return object.Defines(cmp.Or(m.To.Get(crd), m.From.Get(crd)).Unstructured)
}

func (m *move) takesParams(policy string, kind apischema.GroupKind) bool {
	u := m.record.Before[object.Key{GroupKind: object.ValidatingPolicy, Name: policy}]
	if u == nil {
		return false
	}
	taken, _ := object.ParamKind(u)
	return taken.GroupKind() == kind
}

// servesWebhook reports whether key is the configuration, the Service or a backend of the named webhook.
func (m *move) servesWebhook(key object.Key, name string) bool {
	return slices.ContainsFunc(m.record.Before.Webhooks(), func(hook object.Webhook) bool {
		return hook.Name == name && (key == hook.Owner || key == hook.Service || slices.Contains(m.record.Before.Backends(hook), key))
	})
}
