package forecast

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/health"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/object"
)

const (
	pods       = `template: {metadata: {labels: {a: b, c: d}}, spec: {containers: [{name: c, image: c}]}}`
	selected   = `selector: {matchLabels: {a: b}}, ` + pods
	jobPods    = `template: {spec: {restartPolicy: Never, containers: [{name: c, image: "c:1"}]}}`
	claimSpec  = `accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}`
	definition = `spec: {group: NAME.example.com, scope: «%s», names: {plural: things, singular: thing, listKind: ThingList, kind: «%s»}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`
)

// updates each hold both manifests, as «before|after». field is the one that is refused, or "" for a look-alike that is not.
var updates = []struct{ kind, field, body string }{
	{"apps/v1 Deployment", "spec.selector", `spec: {replicas: 0, selector: {matchLabels: {a: b«|, c: d»}}, ` + pods + `}`},
	{"apps/v1 ReplicaSet", "spec.selector", `spec: {replicas: 0, selector: {matchLabels: {a: b«|, c: d»}}, ` + pods + `}`},
	{"apps/v1 DaemonSet", "spec.selector", `spec: {selector: {matchLabels: {a: b«|, c: d»}}, ` + pods + `}`},
	{"apps/v1 StatefulSet", "spec.selector", `spec: {replicas: 0, selector: {matchLabels: {a: b«|, c: d»}}, ` + pods + `}`},
	{"apps/v1 StatefulSet", "spec.serviceName", `spec: {replicas: 0, «|serviceName: a,» ` + selected + `}`},
	{"apps/v1 StatefulSet", "spec.podManagementPolicy", `spec: {replicas: 0, «podManagementPolicy: Parallel,|» ` + selected + `}`},
	{"apps/v1 StatefulSet", "", `spec: {replicas: 0, «|podManagementPolicy: OrderedReady, minReadySeconds: 3,» ` + selected + `}`},
	{"apps/v1 StatefulSet", "spec.volumeClaimTemplates", `spec: {replicas: 0, volumeClaimTemplates: [{metadata: {name: a«|, labels: {v: "2"}»}, spec: {` + claimSpec + `}}], ` + selected + `}`},
	{"apps/v1 StatefulSet", "", `spec: {replicas: 0, volumeClaimTemplates: [{«|kind: PersistentVolumeClaim, apiVersion: v1,» metadata: {name: a}, spec: {«|volumeMode: Filesystem,» ` + claimSpec + `}}], ` + selected + `}`},
	{"batch/v1 Job", "spec.template", `spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "c:«1|2»"}]}}}`},
	{"batch/v1 Job", "", `spec: {«|backoffLimit: 2, completions: 1,» template: {spec: {restartPolicy: Never, «|dnsPolicy: ClusterFirst,» containers: [{name: c, image: "c:1"«|, imagePullPolicy: IfNotPresent»}]}}}`},
	{"batch/v1 Job", "", `spec: {suspend: true, template: {spec: {restartPolicy: Never, «|nodeSelector: {a: b},» containers: [{name: c, image: c}]}}}`},
	{"batch/v1 Job", "spec.completionMode", `spec: {completions: 1, «|completionMode: Indexed,» ` + jobPods + `}`},
	{"batch/v1 Job", "spec.completions", `spec: {«|completions: 2,» ` + jobPods + `}`},
	{"batch/v1 Job", "spec.podFailurePolicy", `spec: {«|podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [3]}}]},» ` + jobPods + `}`},
	{"batch/v1 Job", "spec.completions", `spec: {parallelism: 2, «|completions: 1,» ` + jobPods + `}`},
	{"batch/v1 Job", "spec.completions", `spec: {completionMode: Indexed, parallelism: 2, completions: «2|3», ` + jobPods + `}`},
	{"batch/v1 Job", "spec.backoffLimitPerIndex", `spec: {completionMode: Indexed, completions: 2, backoffLimitPerIndex: «0|1», ` + jobPods + `}`},
	{"batch/v1 Job", "", `spec: {template: {spec: {restartPolicy: Never, volumes: [{name: a, hostPath: {path: /a«|, type: ""»}}], containers: [{name: c, image: c, livenessProbe: {«|periodSeconds: 10,» httpGet: {port: 1«|, scheme: HTTP»}}}]}}}`},
	{"apps/v1 Deployment", "", `spec: {replicas: 0, selector: {matchLabels: {a: b}«|, matchExpressions: []»}, ` + pods + `}`},
	{"v1 ResourceQuota", "", `spec: {scopes: [«Terminating, BestEffort|BestEffort, Terminating»], hard: {pods: 100}}`},
	{"v1 Pod", "spec", `spec: {containers: [{name: c, image: c«|, args: [a]»}]}`},
	{"v1 Pod", "", `spec: {containers: [{name: c, image: "c:«1|2»"}]}`},
	{"v1 Service", "spec.clusterIP", `spec: {«|clusterIP: None,» ports: [{port: 80}]}`},
	{"v1 Service", "", `spec: {«type: ExternalName, externalName: a.example.com,|clusterIP: None,» ports: [{port: 80}]}`},
	{"v1 Service", "spec.loadBalancerClass", `spec: {type: LoadBalancer, «|loadBalancerClass: example.com/a,» ports: [{port: 80}]}`},
	{"v1 Service", "", `spec: {«|type: LoadBalancer, loadBalancerClass: example.com/a,» ports: [{port: 80}]}`},
	{"v1 ConfigMap", "immutable", `immutable: «true|false»`},
	{"v1 ConfigMap", "data", `immutable: true, data: {a: "«1|1000m»"}`},
	{"v1 ConfigMap", "binaryData", `immutable: true«|, binaryData: {a: eA==}»`},
	{"v1 ConfigMap", "", `«|immutable: true,» data: {a: «b|c»}`},
	{"v1 Secret", "immutable", `«immutable: true|»`},
	{"v1 Secret", "data", `immutable: true, stringData: {a: «b|c»}`},
	{"v1 Secret", "type", `«|type: example.com/a»`},
	{"v1 Secret", "", `immutable: true, «stringData: {a: x}|type: Opaque, data: {a: eA==}»`},
	{"v1 PersistentVolumeClaim", "spec.accessModes", `spec: {accessModes: [«ReadWriteOnce|ReadWriteMany»], resources: {requests: {storage: 1Gi}}}`},
	{"v1 PersistentVolumeClaim", "spec.selector", `spec: {«|selector: {matchLabels: {a: b}},» ` + claimSpec + `}`},
	{"v1 PersistentVolumeClaim", "spec.volumeMode", `spec: {«|volumeMode: Block,» ` + claimSpec + `}`},
	{"v1 PersistentVolumeClaim", "spec.storageClassName", `spec: {storageClassName: «a|b», ` + claimSpec + `}`},
	{"v1 PersistentVolumeClaim", "spec.resources.requests.storage", `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: «2Gi|1Gi»}}}`},
	{"v1 PersistentVolumeClaim", "", `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: «2Gi|2048Mi»}}}`},
	{"v1 ResourceQuota", "spec.scopes", `spec: {«|scopes: [Terminating],» hard: {pods: 100}}`},
	{"rbac.authorization.k8s.io/v1 RoleBinding", "roleRef.kind", `roleRef: {kind: «Role|ClusterRole», name: a}`},
	{"rbac.authorization.k8s.io/v1 RoleBinding", "roleRef.name", `roleRef: {kind: Role, name: «a|b»}`},
	{"rbac.authorization.k8s.io/v1 RoleBinding", "", `roleRef: {«|apiGroup: rbac.authorization.k8s.io,» kind: Role, name: a}`},
	{"rbac.authorization.k8s.io/v1 ClusterRoleBinding", "roleRef.name", `roleRef: {kind: ClusterRole, name: «a|b»}`},
	{"storage.k8s.io/v1 StorageClass", "provisioner", `provisioner: «a|b»`},
	{"storage.k8s.io/v1 StorageClass", "parameters", `provisioner: a«|, parameters: {a: b}»`},
	{"storage.k8s.io/v1 StorageClass", "reclaimPolicy", `provisioner: a«|, reclaimPolicy: Retain»`},
	{"storage.k8s.io/v1 StorageClass", "volumeBindingMode", `provisioner: a«|, volumeBindingMode: WaitForFirstConsumer»`},
	{"storage.k8s.io/v1 StorageClass", "", `provisioner: a«|, reclaimPolicy: Delete, volumeBindingMode: Immediate, allowVolumeExpansion: true»`},
	{"storage.k8s.io/v1 CSIDriver", "spec.attachRequired", `spec: {«|attachRequired: false»}`},
	{"storage.k8s.io/v1 CSIDriver", "spec.volumeLifecycleModes", `spec: {«|volumeLifecycleModes: [Ephemeral]»}`},
	{"storage.k8s.io/v1 CSIDriver", "", `spec: {«|attachRequired: true, volumeLifecycleModes: [Persistent]»}`},
	{"scheduling.k8s.io/v1 PriorityClass", "value", `value: «1|2»`},
	{"scheduling.k8s.io/v1 PriorityClass", "preemptionPolicy", `value: 1«|, preemptionPolicy: Never»`},
	{"networking.k8s.io/v1 IngressClass", "spec.controller", `spec: {controller: example.com/«a|b»}`},
	{"node.k8s.io/v1 RuntimeClass", "handler", `handler: «a|b»`},
	{"apiextensions.k8s.io/v1 CustomResourceDefinition", "spec.scope", fmt.Sprintf(definition, "Cluster|Namespaced", "Thing|Thing")},
	{"apiextensions.k8s.io/v1 CustomResourceDefinition", "spec.names.kind", fmt.Sprintf(definition, "Cluster|Cluster", "Thing|Other")},
}

var choice = regexp.MustCompile(`«([^|]*)\|([^»]*)»`)

func TestEveryImmutableFieldHasAnUpdate(t *testing.T) {
	tested := map[string]bool{}
	for _, update := range updates {
		_, kind, _ := strings.Cut(update.kind, " ")
		tested[kind+" "+update.field] = true
	}
	for kind, fields := range frozenFields {
		for _, f := range fields {
			if !tested[kind+" "+f.field] {
				t.Errorf("%s of %s is claimed to be immutable, and not tested", f.field, kind)
			}
		}
	}
}

func TestImmutableFieldsAgreeWithTheServer(t *testing.T) {
	client := labtest.Client(t)
	for i, update := range updates {
		apiVersion, kind, _ := strings.Cut(update.kind, " ")
		t.Run(kind+" "+cmp.Or(update.field, "look-alike"), func(t *testing.T) {
			name := fmt.Sprint("frozen", i)
			body := strings.ReplaceAll(update.body, "NAME", name)
			if kind == object.CRD.Kind {
				name = "things." + name + ".example.com"
			}
			text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", apiVersion, kind, name, body)
			before, after := labtest.Object(t, "default", choice.ReplaceAllString(text, "$1")), labtest.Object(t, "default", choice.ReplaceAllString(text, "$2"))
			if _, err := client.Apply(t.Context(), before, kube.ApplyOptions{}); err != nil {
				t.Fatal(err)
			}
			labtest.Eventually(t, "the object settles", func() bool {
				live, _ := client.Find(t.Context(), before)
				return kind != object.CRD.Kind || health.Assess(live, nil).State == health.Done
			})
			answer, err := collect.Ask(t.Context(), time.Second, func() error {
				_, err := client.Apply(t.Context(), after, kube.ApplyOptions{DryRun: true})
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
			forecast := checkImmutable(before, after)
			if update.field == "" {
				if answer != nil || forecast != nil {
					t.Errorf("the server answers %+v, and the forecast %+v", answer, forecast)
				}
				return
			}
			if answer != nil {
				collect.SortUpdate(t.Context(), client, after, answer)
			}
			if answer == nil || answer.Reason != evidence.Immutable || forecast == nil || forecast.Reason != evidence.Immutable || !slices.Equal(forecast.Fields, []string{update.field}) {
				t.Errorf("the server answers %+v, and the forecast %+v", answer, forecast)
			}
		})
	}
}
