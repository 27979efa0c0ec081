package health

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/changeover-project/changeover/internal/object"
)

// cluster holds manifests by the UID of what they depend on.
type cluster map[types.UID][]string

func (c cluster) Dependents(owner types.UID, kind schema.GroupKind) (found []*unstructured.Unstructured) {
	for _, text := range c[owner] {
		if u := parse(text); object.KindOf(u) == kind {
			found = append(found, u)
		}
	}
	return found
}

func parse(text string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &u.Object); err != nil {
		panic(err)
	}
	return u
}

func pod(metadata, status string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: p, uid: pod, ` + metadata + `}, status: {` + status + `}}`
}

func deploymentWith(status string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {uid: d, generation: 2, annotations: {deployment.kubernetes.io/revision: "2"}}, spec: {replicas: 1}, status: {` + status + `}}`
}

func replicaSetWith(revision, status string) string {
	return `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {uid: rs` + revision + `, annotations: {deployment.kubernetes.io/revision: "` + revision + `"}}, spec: {replicas: 1}, status: {` + status + `}}`
}

func TestAssess(t *testing.T) {
	const (
		rolled  = `observedGeneration: 2, updatedReplicas: 1, availableReplicas: 1`
		refused = `conditions: [{type: ReplicaFailure, status: "True", message: forbidden}]`
		job     = `{apiVersion: batch/v1, kind: Job, metadata: {uid: j}, status: `
		widget  = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, status: `
	)
	ready := pod("", `conditions: [{type: Ready, status: "True"}]`)
	sets := []string{replicaSetWith("1", refused), replicaSetWith("2", "")}
	for name, c := range map[string]struct {
		object  string
		cluster cluster
		state   State
		says    string
	}{
		"rolled out, despite an old failure": {deploymentWith(rolled), cluster{"d": sets, "rs2": {ready}}, Done, ""},
		"not yet seen":                       {deploymentWith("observedGeneration: 1"), cluster{"d": sets, "rs2": {ready}}, Waiting, "not yet seen"},
		"the old pod is ending":              {deploymentWith(rolled), cluster{"d": sets, "rs2": {ready}, "rs1": {pod(`deletionTimestamp: "2026-01-01T00:00:00Z"`, "")}}, Waiting, "old pods are ending"},
		"an evicted old pod":                 {deploymentWith(rolled), cluster{"d": sets, "rs2": {ready}, "rs1": {pod("", "phase: Failed")}}, Done, ""},
		"its status outlives its pod":        {deploymentWith(rolled), cluster{"d": sets}, Short, "0 of 1 pods are ready"},
		"Recreate has not begun":             {deploymentWith("observedGeneration: 2, availableReplicas: 1"), cluster{"d": sets, "rs2": {ready}}, Waiting, "0 of 1 new pods"},
		"refused":                            {deploymentWith(rolled), cluster{"d": {replicaSetWith("2", refused)}}, Short, "forbidden"},
		"starting":                           {deploymentWith(rolled), cluster{"d": sets, "rs2": {pod("", "")}}, Waiting, "0 of 1 pods are ready"},
		"no image": {deploymentWith(rolled), cluster{"d": sets, "rs2": {
			pod("", `containerStatuses: [{name: c, state: {waiting: {reason: ImagePullBackOff, message: not found}}}]`),
		}}, Failed, "container c of pod p is in ImagePullBackOff: not found"},
		"no volume":            {deploymentWith(rolled), cluster{"d": sets, "rs2": {pod("", "")}, "pod": {`{apiVersion: v1, kind: Event, reason: FailedMount, message: secret x}`}}, Failed, "cannot mount its volumes: secret x"},
		"no node":              {deploymentWith(rolled), cluster{"d": sets, "rs2": {pod("", `conditions: [{type: PodScheduled, reason: Unschedulable, message: full}]`)}}, Failed, "cannot be scheduled: full"},
		"past its deadline":    {deploymentWith(`observedGeneration: 2, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]`), cluster{"d": sets, "rs2": {pod("", "")}}, Failed, "progress deadline"},
		"a running Job":        {job + `{}}`, cluster{"j": {ready}}, Waiting, "0 of 1 completions"},
		"a complete Job":       {job + `{conditions: [{type: Complete, status: "True"}]}}`, nil, Done, ""},
		"a failed Job":         {job + `{conditions: [{type: Failed, status: "True", message: too many tries}]}}`, nil, Failed, "too many tries"},
		"a new CRD":            {`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, status: {conditions: null}}`, nil, Waiting, "not yet established"},
		"an uncounted quota":   {`{apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: 2}}, status: {hard: {pods: 1}}}`, nil, Waiting, "not been counted"},
		"an unbound claim":     {`{apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Pending}}`, nil, Done, ""},
		"a resource not ready": {widget + `{conditions: [{type: Ready, status: "False", message: no issuer}]}}`, nil, Waiting, "no issuer"},
		"an odd status":        {widget + `{conditions: ready}}`, nil, Done, ""},
	} {
		if got := Assess(parse(c.object), c.cluster); got.State != c.state || !strings.Contains(got.Message+got.Refusal, c.says) {
			t.Errorf("%s: got %+v, want state %d saying %q", name, got, c.state, c.says)
		}
	}
}
