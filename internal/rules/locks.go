package rules

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// handover is an operator whose old and new pods run side by side.
type handover struct {
	object   *release.Object
	old, new lock
}

// lock is what can be told of an operator's leader lock from outside.
type lock struct {
	// none says why it has no lock. It is empty if it has one, or may have.
	none string
	// kinds are those that it locks with: Lease, ConfigMap, or both. The rest is empty where it is not known.
	kinds           []string
	namespace, name string
	// perhapsConfigMap is true if it may hold a ConfigMap beside its Lease, as client-go did for some years.
	perhapsConfigMap bool
	// held is true if the cluster shows one of its pods holding the lock.
	held bool
}

// handovers lists the operators that the change rolls without first stopping them.
func (j *judgement) handovers() []handover {
	if j.From == nil {
		return nil
	}
	var found []handover
	var before, after map[object.Key]object.Rights
	for _, o := range j.To.Objects {
		was, now := j.Before[o.Key()], j.After[o.Key()]
		if was == nil || now == nil || !object.Overlaps(now) || object.Replicas(was) == 0 ||
			equality.Semantic.DeepEqual(object.Template(was), object.Template(now)) {
			continue
		}
		if before == nil {
			before, after = j.Before.Rights(), j.After.Rights()
		}
		old, next := before[accountOf(was)], after[accountOf(now)]
		if !operates(old) || !operates(next) {
			continue
		}
		h := handover{o, lockOf(was, old), lockOf(now, next)}
		// What the cluster shows is of the release that it runs: FROM.
		if seen, ok := j.Locks[o.Key()]; ok && j.Direction == finding.Rollback {
			h.new, h.old = observed(seen, h.new, h.old)
		} else if ok {
			h.old, h.new = observed(seen, h.old, h.new)
		}
		found = append(found, h)
	}
	return found
}

// observed corrects the guess at one release's lock with the one that is held. The other release
// has the same, if nothing that could be seen of it differs.
func observed(held object.Key, own, other lock) (lock, lock) {
	seen := lock{kinds: []string{held.Kind}, namespace: held.Namespace, name: held.Name, perhapsConfigMap: own.perhapsConfigMap, held: true}
	if len(own.kinds) > 1 {
		seen.kinds = own.kinds
	}
	if reflect.DeepEqual(own, other) {
		return seen, seen
	}
	return seen, other
}

func accountOf(workload *unstructured.Unstructured) object.Key {
	spec := object.Template(workload).Spec
	return object.Key{GroupKind: object.ServiceAccount, Namespace: workload.GetNamespace(), Name: cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")}
}

// operates reports whether rights allow a write to custom resources, or to some status.
func operates(rights object.Rights) bool {
	return slices.ContainsFunc(rights.Writing(), func(rule rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(rule.APIGroups, func(group string) bool { return !object.BuiltIn(apischema.GroupKind{Group: group}) }) ||
			slices.ContainsFunc(rule.Resources, func(resource string) bool { return strings.HasSuffix(resource, "/status") })
	})
}

// The flags and variables of client-go, controller-runtime and the scaffolds built on them, without dashes and underscores.
var (
	electionSwitch    = regexp.MustCompile(`^(enable|disable|no)?leaderelect(ion)?(enabled?)?$`)
	electionKind      = regexp.MustCompile(`^leaderelect(ion)?(resourcelock|locktype)$`)
	electionName      = regexp.MustCompile(`^(leader)?elect(ion)?(id|resourcename|lockname|leasename)$`)
	electionNamespace = regexp.MustCompile(`^leaderelect(ion)?(resource|lock)?namespace$`)
)

func lockOf(workload *unstructured.Unstructured, rights object.Rights) lock {
	var l lock
	var asked bool
	for _, s := range settingsOf(workload) {
		switch match := electionSwitch.FindStringSubmatch(s.name); {
		case match != nil:
			on := !slices.Contains([]string{"false", "0", "no"}, strings.ToLower(s.value))
			if asked = on == (match[1] == "" || match[1] == "enable"); !asked {
				return lock{none: "leader election is switched off"}
			}
		case electionKind.MatchString(s.name):
			l.kinds = slices.DeleteFunc([]string{"ConfigMap", "Endpoints", "Lease"}, func(kind string) bool { return !strings.Contains(s.value, strings.ToLower(kind)) })
		case electionName.MatchString(s.name):
			l.name = s.value
		case electionNamespace.MatchString(s.name):
			l.namespace = s.value
		}
	}
	leases, configMaps := rights.Writes(object.Lease.Group, "leases"), rights.Writes("", "configmaps")
	switch {
	case l.kinds != nil, rights.Partial:
	case len(leases) > 0:
		l.kinds, l.name = []string{"Lease"}, cmp.Or(l.name, onlyName(leases))
		l.perhapsConfigMap = len(configMaps) > 0
	case len(configMaps) == 0:
		l.none = "its RBAC allows no write to a Lease or a ConfigMap"
	case asked || l.name != "" || namesItsPod(workload):
		l.kinds = []string{"ConfigMap"}
	default:
		l.none = "its RBAC allows no write to a Lease, and nothing suggests a lock in a ConfigMap"
	}
	return l
}

// onlyName returns the one name that rules confine updates to, or "".
func onlyName(rules []rbacv1.PolicyRule) string {
	var names []string
	for _, rule := range rules {
		if len(rule.ResourceNames) == 0 && slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb == "update" || verb == "patch" || verb == "*" }) {
			return ""
		}
		names = append(names, rule.ResourceNames...)
	}
	if names = distinct(names); len(names) != 1 {
		return ""
	}
	return names[0]
}

// namesItsPod reports whether a workload is told its pod's name, as a leader for life must be.
func namesItsPod(workload *unstructured.Unstructured) bool {
	return slices.ContainsFunc(settingsOf(workload), func(s setting) bool { return s.name == "podname" })
}

// setting is a flag or an environment variable, its name in lower case and without separators.
type setting struct{ name, value string }

func settingsOf(workload *unstructured.Unstructured) []setting {
	var settings []setting
	add := func(name, value string) {
		if strings.Contains(value, "$(") {
			value = "" // It is filled in at run time.
		}
		settings = append(settings, setting{strings.ToLower(strings.NewReplacer("-", "", "_", "", ".", "").Replace(name)), value})
	}
	for _, c := range object.Template(workload).Spec.Containers {
		for _, env := range c.Env {
			add(env.Name, env.Value)
		}
		words := strings.Fields(strings.Join(slices.Concat(c.Command, c.Args), " "))
		for i, word := range words {
			name, value, joined := strings.Cut(word, "=")
			if !joined && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
				value = words[i+1]
			}
			if strings.HasPrefix(name, "-") {
				add(name, value)
			}
		}
	}
	return settings
}

func (l lock) String() string {
	text := "a " + cmp.Or(strings.Join(l.kinds, " and a "), "lock")
	if l.name != "" {
		text += " named " + l.name
	}
	if l.namespace != "" {
		text += " in " + l.namespace
	}
	return text
}
