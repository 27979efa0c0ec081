package preflight

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/lab"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/lab/programs"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/report"
	"github.com/changeover-project/changeover/internal/scenario"
)

// site is one test's part of a cluster: a namespace, and the API group that its Widgets are in.
type site struct {
	*testing.T
	name   string
	config *rest.Config
	client *kube.Client
}

func newSite(t *testing.T, l *lab.Lab, name string) site {
	t.Helper()
	client, err := kube.NewClient(l.Config)
	if err != nil {
		t.Fatal(err)
	}
	s := site{t, name, rest.CopyConfig(l.Config), client}
	s.deploy(`{{object "v1" "Namespace" "` + name + `"}}`)
	return s
}

func (s site) read(manifests string) *release.Release {
	s.Helper()
	return labtest.Release(s, s.name, strings.NewReplacer("example.com/v", s.name+".example.com/v", "group: example.com", "group: "+s.name+".example.com",
		"widgets.example.com", "widgets."+s.name+".example.com").Replace(scenario.Render(s, manifests)))
}

// deploy applies manifests as another deployer, which then owns their fields.
func (s site) deploy(manifests string) {
	s.Helper()
	for _, o := range s.read(manifests).Objects {
		answer, err := collect.Ask(s.Context(), 30*time.Second, func() error {
			_, err := s.client.Apply(s.Context(), o.Unstructured, kube.ApplyOptions{Manager: "another"})
			return err
		})
		if answer != nil || err != nil {
			s.Fatalf("%s: %+v, %v", o.Ref(), answer, err)
		}
	}
}

// check runs a live check, and fails the test if that writes. from may be "".
func (s site) check(from, to string) *report.Report {
	s.Helper()
	config := rest.CopyConfig(s.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet && r.URL.Query().Get("dryRun") != metav1.DryRunAll {
				s.Errorf("the check wrote: %s %s", r.Method, r.URL)
			}
			return next.RoundTrip(r)
		})
	})
	client, err := kube.NewClient(config)
	if err != nil {
		s.Fatal(err)
	}
	in := itinerary.Input{To: s.read(to), With: release.Join(), Objects: release.Join(), ObjectsAfter: release.Join()}
	if from != "" {
		in.From = s.read(from)
	}
	result, err := Live(s.Context(), client, in)
	if err != nil {
		s.Fatal(err)
	}
	return result
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// want compares the findings with lines as in a scenario, and looks for text in the gaps.
func (s site) want(result *report.Report, lines ...string) {
	s.Helper()
	scenario.Want(lines...).Check(s, "check", result.Findings, result.NotExercised, fmt.Sprint(result))
}

func TestLiveJudgesTheClustersOwnObjects(t *testing.T) {
	s := newSite(t, labtest.Shared(t), "objects")
	const from = `{{crd "" (version "v1" true "spec: {type: object, properties: {size: {type: integer}, tier: {type: string, default: gold}, note: {type: string}}}")}}`
	const to = `{{crd "" (version "v1" true "spec: {type: object, properties: {size: {type: integer, maximum: 589}, extra: {type: string}}}")}}`
	var widgets strings.Builder
	// More than two pages. The notes are on the last.
	for i := range 600 {
		fmt.Fprintf(&widgets, `{{widget "w%03d" "spec: {size: %[1]d%s}"}}`, i, map[bool]string{true: ", note: keep"}[i >= 597])
	}
	s.deploy(from + widgets.String())
	for _, baseline := range []string{"", from} {
		s.want(s.check(baseline, to),
			`blocker upgrade crd-field-pruned CustomResourceDefinition widgets.objects.example.com ~ Widget objects/w597 holds "keep" there and loses it at its next write (3 objects in all)`,
			`blocker upgrade crd-schema-tightened CustomResourceDefinition widgets.objects.example.com ~ (10 objects in all)`,
			`warning rollback crd-field-pruned CustomResourceDefinition widgets.objects.example.com ~ has no spec.extra`)
	}
	s.want(s.check("", from))
	s.want(s.check(from, `{{object "v1" "ConfigMap" "rest"}}`), `blocker upgrade data-removed CustomResourceDefinition widgets.objects.example.com ~ (600 objects in all)`)
}

func TestLiveReadsStoredVersions(t *testing.T) {
	// A CRD never forgets a stored version, so each run of the test needs its own.
	s := newSite(t, labtest.Shared(t), "stored-"+rand.String(5))
	const from = `{{crd "" (version "v1beta1" false "") (version "v1" true "")}}`
	s.deploy(`{{crd "" (version "v1beta1" true "")}}`)
	s.deploy(from)
	s.want(s.check(from, `{{crd "" (version "v1" true "")}}`), "blocker upgrade crd-version-removed CustomResourceDefinition widgets."+s.name+".example.com ~ v1beta1, which is in status.storedVersions")
}

func TestLiveDryRuns(t *testing.T) {
	s := newSite(t, labtest.Shared(t), "tried")
	const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: tried, labels: {pod-security.kubernetes.io/enforce: baseline}}}` + "\n"
	const job = `{{workload "Job" "setup" 1 "" "restartPolicy: Never" ""}}`
	s.deploy(namespace + job + `{{deployment "web" 1}}{{deployment "already" 1 "hostPID: true"}}` +
		`{{workload "Deployment" "probed" 1 "" "" "livenessProbe: {tcpSocket: {port: 80}}"}}{{object "v1" "Service" "peers" "spec: {ports: [{port: 80}]}"}}`)

	t.Run("what only a server knows", func(t *testing.T) {
		s := site{t, s.name, s.config, s.client}
		s.want(s.check("", `{{deployment "web" 2 "hostNetwork: true"}}{{object "v1" "Service" "peers" "spec: {clusterIP: None, ports: [{port: 80}]}"}}`+
			`{{object "v1" "Service" "portless"}}{{object "policy/v1beta1" "PodDisruptionBudget" "web"}}{{object "example.org/v1" "Monitor" "web"}}`),
			"blocker upgrade pod-refused Deployment web ~ violates PodSecurity",
			"blocker upgrade immutable-field Service peers ~ may not change once set",
			"blocker rollback immutable-field Service peers ~ spec.clusterIP",
			"blocker upgrade apply-rejected Service portless ~ spec.ports: Required value",
			"blocker upgrade api-not-served PodDisruptionBudget web",
			"blocker upgrade api-not-served Monitor web")
	})
	t.Run("what another deployer owns, and what is wrong already", func(t *testing.T) {
		s := site{t, s.name, s.config, s.client}
		s.want(s.check("", job+`{{workload "Deployment" "probed" 2 "strategy: {type: Recreate}" "" "livenessProbe: {httpGet: {port: 80}}"}}{{deployment "already" 2 "hostPID: true"}}`))
	})
	t.Run("what the release brings", func(t *testing.T) {
		s := site{t, s.name, s.config, s.client}
		s.want(s.check("", `{{object "v1" "Namespace" "tried"}}`+"\n---\n"+`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: unmade}}`+"\n"+
			`{{object "v1" "ServiceAccount" "web"}}{{deployment "web" 2 "serviceAccountName: web"}}{{crd "" (version "v1" true "")}}{{widget "default"}}`),
			"warning rollback data-removed CustomResourceDefinition widgets.tried.example.com",
			"gap ~ [ConfigMap unmade/a Widget tried/default the pods of Deployment tried/web]")
		s.want(s.check("", strings.Replace(namespace, "baseline", "privileged", 1)+`{{deployment "web" 2 "hostNetwork: true"}}`), "gap ~ the pods of Deployment tried/web")
	})
}

func TestLiveSeesWhatAReleaseTakesAway(t *testing.T) {
	s := newSite(t, labtest.Shared(t), "removed")
	guard := func(policy string) string {
		return `{{service "guard"}}{{deployment "guard" 1}}{{object "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "removed" "webhooks: [{name: a.example.org, ` + policy +
			` admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: removed, name: guard}}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: removed}}, ` +
			`rules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}]"}}`
	}
	from := guard("failurePolicy: Ignore,")
	s.deploy(from)
	for _, baseline := range []string{"", from} {
		s.want(s.check(baseline, from))
		s.want(s.check(baseline, guard("")), "blocker upgrade webhook-deadlock ValidatingWebhookConfiguration removed")
	}
}

func TestLiveAsAReader(t *testing.T) {
	s := newSite(t, labtest.Shared(t), "reader")
	manifests := func(n int) string {
		return fmt.Sprintf(`{{object "v1" "Service" "web" "spec: {ports: [{port: %d}]}"}}{{deployment "web" %[1]d}}{{workload "Job" "setup" 1 "backoffLimit: %[1]d" "restartPolicy: Never" ""}}`, n)
	}
	s.deploy(manifests(1) + `{{object "rbac.authorization.k8s.io/v1" "Role" "read" "rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]"}}` +
		`{{object "rbac.authorization.k8s.io/v1" "RoleBinding" "read" "roleRef: {kind: Role, name: read}, subjects: [{kind: User, name: reader}]"}}`)
	s.config.Impersonate.UserName = "reader"
	labtest.Eventually(t, "the role is in force", func() bool {
		return !strings.Contains(fmt.Sprint(s.check("", manifests(1)).NotExercised), "reading Service")
	})
	s.want(s.check("", manifests(2)), "gap ~ a dry run of Service reader/web")
}

func TestLiveListsMissingPermissions(t *testing.T) {
	s := newSite(t, labtest.Shared(t), "denied")
	const from = `{{crd "" (version "v1" true "spec: {type: object, properties: {size: {type: integer}}}")}}{{deployment "web" 1}}`
	s.deploy(from + `{{widget "main" "spec: {size: 1}"}}`)
	s.config.Impersonate.UserName = "nobody"
	s.want(s.check(from, `{{crd "" (version "v1" true "spec: {type: object}")}}{{deployment "web" 2}}`),
		"warning upgrade crd-field-pruned CustomResourceDefinition widgets.denied.example.com",
		"gap ~ a dry run of Deployment denied/web", "gap ~ reading Deployment denied/web", "gap ~ listing widgets.denied.example.com")
	s.want(s.check("", from), "gap ~ reading CustomResourceDefinition widgets.denied.example.com")
}

func TestLiveSeesWhichLockIsHeld(t *testing.T) {
	s := newSite(t, labtest.Shared(t), "locks")
	const rbac = `{{object "v1" "ServiceAccount" "op"}}{{object "rbac.authorization.k8s.io/v1" "RoleBinding" "op" ` +
		`"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: op}]"}}`
	operator := func(tag int, args string) string {
		return rbac + fmt.Sprintf(`{{workload "Deployment" "op" %d "" "serviceAccountName: op" "args: [%s]"}}`, tag, args)
	}
	s.deploy(operator(1, ""))
	labtest.Eventually(t, "the operator has a pod", func() bool {
		pods, _ := s.client.List(t.Context(), object.Pod, s.name, metav1.ListOptions{})
		for _, pod := range pods {
			s.deploy(`{{object "coordination.k8s.io/v1" "Lease" "built-in-name" "spec: {holderIdentity: ` + pod.GetName() + `_1f3}"}}`)
		}
		return len(pods) > 0
	})
	s.want(s.check("", operator(2, "--leader-election-id=built-in-name")))
	s.want(s.check("", operator(2, "--leader-election-namespace=locks")))
	s.want(s.check("", operator(2, "--leader-election-id=other")),
		"blocker upgrade lock-changed Deployment op ~ a Lease named built-in-name", "blocker rollback lock-changed Deployment op")
	s.want(s.check("", operator(2, "--leader-elect=false")), "blocker upgrade no-leader-lock Deployment op", "blocker rollback no-leader-lock Deployment op")
}

// withMutatingPolicies starts a lab whose API server has that beta API switched on.
func withMutatingPolicies(t *testing.T) *lab.Lab {
	t.Helper()
	usual := labtest.Programs(t)
	// With no emulation: a newer server reads these policies only through an API that 1.34 lacks.
	set := programs.Set{Dir: t.TempDir()}
	wrapper := "#!/bin/sh\nexec '" + usual.Path(programs.APIServer) + `' "$@" --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true`
	if err := errors.Join(
		os.Symlink(usual.Path(programs.Etcd), set.Path(programs.Etcd)),
		os.Symlink(usual.Path(programs.ControllerManager), set.Path(programs.ControllerManager)),
		os.WriteFile(set.Path(programs.APIServer), []byte(wrapper), 0o700),
	); err != nil {
		t.Fatal(err)
	}
	l, err := lab.Start(t.Context(), set)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestLiveForeseesAReplicaSetLoop(t *testing.T) {
	s := newSite(t, withMutatingPolicies(t), "storm")
	s.deploy(`{{deployment "web" 1}}
{{object "admissionregistration.k8s.io/v1beta1" "MutatingAdmissionPolicy" "strip" "spec: {reinvocationPolicy: Never, ` +
		`matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [replicasets], operations: [CREATE]}]}, ` +
		`matchConditions: [{name: has, expression: has(object.spec.template.spec.hostname)}], ` +
		`mutations: [{patchType: JSONPatch, jsonPatch: {expression: \"[JSONPatch{op: 'remove', path: '/spec/template/spec/hostname'}]\"}}]}"}}
{{object "admissionregistration.k8s.io/v1beta1" "MutatingAdmissionPolicyBinding" "strip" "spec: {policyName: strip}"}}`)
	const to = `{{deployment "web" 2 "hostname: web"}}`
	labtest.Eventually(t, "the policy is in force", func() bool {
		trial, _, err := collect.Try(t.Context(), s.client, s.read(to).Objects[0], nil, true)
		return err == nil && trial.Mismatch != nil
	})
	s.want(s.check("", to), "blocker upgrade replicaset-loop Deployment web ~ the server drops spec.template.spec.hostname")
	s.want(s.check("", `{{deployment "web" 2}}`))

	// The controller does what was foreseen.
	s.deploy(to)
	labtest.Eventually(t, "ReplicaSets pile up", func() bool {
		sets, _ := s.client.List(t.Context(), object.ReplicaSet, s.name, metav1.ListOptions{})
		return len(sets) > 4
	})
}
