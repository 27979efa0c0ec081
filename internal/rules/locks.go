package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/object"
)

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
