package release

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/changeover-project/changeover/internal/object"
)

// LevelAnnotation gives an object's level, as a whole number.
const LevelAnnotation = "changeover.dev/level"

var levelledName = regexp.MustCompile(`^0000_(\d+)_([a-zA-Z0-9]+(?:-[a-zA-Z0-9]+)*)_`)

// Hook says when a hook runs.
type Hook struct {
	// Before and After are true for a hook that runs before, or after, the rest of the release.
	Before, After bool
	// Weight orders the hooks, lowest first.
	Weight int
}

func readLevel(o *Object) error {
	if parts := levelledName.FindStringSubmatch(path.Base(o.Source.File)); parts != nil {
		o.Level, o.Component = parts[1], parts[2]
	}
	level, found := o.GetAnnotations()[LevelAnnotation]
	if !found {
		return nil
	}
	if _, err := strconv.ParseUint(level, 10, 31); err != nil {
		return annotationSource(o, LevelAnnotation).fault(fmt.Sprintf("%s of %s is %q", LevelAnnotation, o.Ref(), level), `write a whole number in quotes, such as "10"`)
	}
	o.Level = level
	return nil
}

// hookEvents returns the times at which Helm or Argo CD would run o, or "" if it is no hook.
func hookEvents(o *Object) string {
	annotations := o.GetAnnotations()
	// Helm 2 marked CRDs with crd-install. They are ordinary members of the release.
	if events := strings.TrimSpace(cmp.Or(annotations["helm.sh/hook"], annotations["argocd.argoproj.io/hook"])); events != "crd-install" {
		return strings.ToLower(events)
	}
	return ""
}

// readHook returns false for a hook that runs only on a test, a failure or a deletion.
func readHook(o *Object) bool {
	if hookEvents(o) == "" {
		return true
	}
	o.Hook = &Hook{}
	// Helm, too, reads a weight that is no number as 0.
	o.Hook.Weight, _ = strconv.Atoi(cmp.Or(o.GetAnnotations()["helm.sh/hook-weight"], o.GetAnnotations()["argocd.argoproj.io/sync-wave"]))
	for event := range strings.SplitSeq(hookEvents(o), ",") {
		switch strings.TrimSpace(event) {
		case "pre-install", "pre-upgrade", "pre-rollback", "presync":
			o.Hook.Before = true
		case "post-install", "post-upgrade", "post-rollback", "sync", "postsync":
			o.Hook.After = true
		}
	}
	return o.Hook.Before || o.Hook.After
}

// asksToBeForced reads the marks by which Flux and Argo CD are told to recreate.
func asksToBeForced(o *Object) bool {
	const flux = "kustomize.toolkit.fluxcd.io/force"
	annotations := o.GetAnnotations()
	return annotations[flux] == "enabled" || o.GetLabels()[flux] == "enabled" || strings.Contains(annotations["argocd.argoproj.io/sync-options"], "Force=true")
}

// asksToBeKept reads the marks by which Helm, Flux and Argo CD are told not to prune.
func asksToBeKept(o *Object) bool {
	const flux = "kustomize.toolkit.fluxcd.io/prune"
	annotations := o.GetAnnotations()
	return annotations["helm.sh/resource-policy"] == "keep" ||
		annotations[flux] == "disabled" || o.GetLabels()[flux] == "disabled" ||
		strings.Contains(annotations["argocd.argoproj.io/sync-options"], "Prune=false")
}

func annotationSource(o *Object, name string) Source {
	return o.Source.At(object.Fields("metadata", "annotations", name))
}
