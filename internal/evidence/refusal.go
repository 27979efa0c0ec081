package evidence

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// Refusal is a request about an object that the server would not carry out.
type Refusal struct {
	Act    Act
	Object *release.Object
	Answer
	// Level is the level that it held up, if the release has levels.
	Level string
}

// Act is what was asked of the server.
type Act int

const (
	// Apply is a deployer writing an object of the release.
	Apply Act = iota
	// Prune is a deployer deleting an object that left the release.
	Prune
	// StartPod is a workload's controller making a pod.
	StartPod
	// Create is a user making an object for the first time.
	Create
	// Restore is a user's object, which one release accepted, being made under the other.
	Restore
	// Use is a controller or user reading, updating or re-applying a user's object.
	Use
	// Copy is a dry run of making a user's object anew. Unlike an update, it is not ratcheted.
	Copy
)

// Reason is the sort of a refusal.
type Reason int

const (
	// Other is any refusal that has no sort of its own.
	Other Reason = iota
	// NotServed means that the server has no such kind in that version.
	NotServed
	// Invalid means that the object failed validation.
	Invalid
	// Immutable means that the object is valid, but cannot be reached by an update.
	Immutable
	// UnknownField means that the object has a field that its schema lacks.
	UnknownField
	// StoredVersion means that a CRD drops a version in its status.storedVersions.
	StoredVersion
	// ManagedVersion means that the object's managed fields name a version that its CRD dropped.
	ManagedVersion
	// WebhookDown means that an admission or conversion webhook could not be called.
	WebhookDown
	// PolicyDenied means that an admission policy said no.
	PolicyDenied
	// OverQuota means that a ResourceQuota is used up.
	OverQuota
	// NoNamespace means that the object's namespace is missing or being deleted.
	NoNamespace
	// Network means that a Service asks for an address or an IP family that the cluster lacks.
	Network
	// Unauthorized means that RBAC forbids the request to this client.
	Unauthorized
	// NotYet means that the control plane has not caught up with an earlier write.
	NotYet
)

// Answer is the server's side of a refusal.
type Answer struct {
	Reason Reason
	// Message is in the server's words, without the values of whole objects.
	Message string
	// By names the webhook or policy that refused, or the version at fault.
	By string
	// Fields are the ones that failed validation.
	Fields []string
	// Unsure is true for a forecast that rests on something being absent, which a real cluster may have.
	Unsure bool
}

// wordings holds the sorts that differ in nothing but their text: several are a plain 500, and a
// controller's events keep nothing else. The first match counts, and its group fills Answer.By.
// Each is tested against the real server.
var wordings = []struct {
	reason  Reason
	pattern *regexp.Regexp
}{
	{NotYet, regexp.MustCompile(`serviceaccount "default" not found|status unknown for quota|not yet ready to handle request|paramKind kind .* not yet synced|storage is \(re\)initializing`)},
	{WebhookDown, regexp.MustCompile(`failed calling webhook "([^"]+)"|conversion webhook for .* failed`)},
	{PolicyDenied, regexp.MustCompile(`(?:ValidatingAdmissionPolicy|policy) ['"]([^'"]+)['"](?: with binding \S+)? denied request`)},
	{Other, regexp.MustCompile(`admission webhook "([^"]+)" denied the request`)},
	{StoredVersion, regexp.MustCompile(`status\.storedVersions\[\d+\]: Invalid value: "([^"]+)"`)},
	{ManagedVersion, regexp.MustCompile(`request to convert CR (?:to|from) an invalid group/version: [^/\s]+/(\w+)`)},
	{UnknownField, regexp.MustCompile(`field not declared in schema`)},
	{OverQuota, regexp.MustCompile(`exceeded quota: `)},
	{NoNamespace, regexp.MustCompile(`^namespaces "[^"]+" not found|because it is being terminated`)},
	{Network, regexp.MustCompile(`is not in the valid range|does not match the current range|not configured (?:for dual-stack|on this cluster)`)},
	{Unauthorized, regexp.MustCompile(`is forbidden: User "[^"]*" cannot `)},
	{Immutable, regexp.MustCompile(`(?i)\bimmutable\b|may not change once set`)},
}

var (
	// proxied is what an API server puts before the answer of its egress proxy.
	proxied = regexp.MustCompile(`proxy error from \S+ while dialing \S+ code \d+: \d+ `)
	// dumped is a whole structure that a validation error repeats, at a length of thousands.
	dumped = regexp.MustCompile(`(?s)^Invalid value: (\S*[{\[].{120,}[}\]]): `)
)

// AnswerIn reads a refusal that is known only by its text, as in an event or a condition.
func AnswerIn(message string) Answer {
	answer := Answer{Message: proxied.ReplaceAllString(message, "")}
	for _, w := range wordings {
		if match := w.pattern.FindStringSubmatch(message); match != nil {
			answer.Reason, answer.By = w.reason, strings.Join(match[1:], "")
			break
		}
	}
	return answer
}

// AnswerOf reads the refusal in err. It returns false if err is not the server's answer:
// a broken connection, say, which is no evidence about the object.
func AnswerOf(err error) (Answer, bool) {
	if missing, ok := errors.AsType[*meta.NoKindMatchError](err); ok {
		return Answer{Reason: NotServed, Message: missing.Error()}, true
	}
	refused, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return Answer{}, false
	}
	status := refused.Status()
	message, fields := status.Message, []string(nil)
	if status.Reason == metav1.StatusReasonInvalid && status.Details != nil && len(status.Details.Causes) > 0 {
		message, fields = spellCauses(status.Details.Causes)
	}
	answer := AnswerIn(message)
	answer.Fields = fields
	switch {
	case answer.Reason == Immutable && !apierrors.IsInvalid(err):
		answer.Reason = Other
	case answer.Reason != Other || answer.By != "":
	case apierrors.IsInvalid(err):
		answer.Reason = Invalid
	case apierrors.IsConflict(err), apierrors.IsTooManyRequests(err), apierrors.IsServerTimeout(err), apierrors.IsTimeout(err):
		answer.Reason = NotYet
	}
	return answer, true
}

func spellCauses(causes []metav1.StatusCause) (message string, fields []string) {
	var parts []string
	for _, cause := range causes {
		text := dumped.ReplaceAllString(cause.Message, "")
		switch {
		case strings.Contains(text, "some validation rules were not checked"):
			continue
		case cause.Field != "" && cause.Field != "<nil>":
			text = fmt.Sprintf("%s: %s", cause.Field, text)
			fields = append(fields, cause.Field)
		}
		parts = append(parts, text)
	}
	// The validator walks maps, so its order differs from one request to the next.
	slices.Sort(parts)
	slices.Sort(fields)
	return strings.Join(slices.Compact(parts), "; "), slices.Compact(fields)
}

// Invalidity returns the answer of a server that finds these faults in u, or nil if there are none.
func Invalidity(u *unstructured.Unstructured, faults field.ErrorList) *Answer {
	if len(faults) == 0 {
		return nil
	}
	answer, _ := AnswerOf(apierrors.NewInvalid(object.KindOf(u), u.GetName(), faults))
	return &answer
}

// lookups are the refusals of the admission plugins that look up what a pod names.
var lookups = map[schema.GroupKind]*regexp.Regexp{
	object.ServiceAccount: regexp.MustCompile(`serviceaccount "([^"]+)" not found`),
	object.PriorityClass:  regexp.MustCompile(`no PriorityClass with name (\S+) was found`),
	object.RuntimeClass:   regexp.MustCompile(`RuntimeClass "([^"]+)" not found`),
}

// Lacks returns the object for want of which a pod in namespace was refused, if that was why.
func (a Answer) Lacks(namespace string) (object.Key, bool) {
	for kind, pattern := range lookups {
		if match := pattern.FindStringSubmatch(a.Message); match != nil {
			if object.ClusterScoped(kind) {
				namespace = ""
			}
			return object.Key{GroupKind: kind, Namespace: namespace, Name: match[1]}, true
		}
	}
	return object.Key{}, false
}
