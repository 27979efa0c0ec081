package release

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"text/template"
)

const (
	metadataFile = "release-metadata"
	// DefaultProfile is the cluster profile of an ordinary OpenShift cluster.
	DefaultProfile = "self-managed-high-availability"
	// DefaultFeatureSet is the feature set of a cluster that names none.
	DefaultFeatureSet = "Default"

	deleteAnnotation = "release.openshift.io/delete"
)

var featureSets = []string{DefaultFeatureSet, "TechPreviewNoUpgrade", "DevPreviewNoUpgrade", "CustomNoUpgrade", "LatencySensitive", "OKD"}

// Cluster describes an OpenShift cluster as far as it decides which objects of a payload apply.
// The zero value is an ordinary cluster with every capability.
type Cluster struct {
	Profile    string
	FeatureSet string
	// Capabilities are those enabled. Nil means all.
	Capabilities []string
	// ExcludeID leaves out objects annotated exclude.release.openshift.io/<ExcludeID>.
	ExcludeID string
}

// payloadMetadata returns the file that makes these files a payload, or nil. It lies in
// release-manifests/, or beside the manifests where `oc adm release extract` wrote them.
func payloadMetadata(files []*file) *file {
	for _, f := range files {
		if path.Base(f.name) == metadataFile {
			return f
		}
	}
	return nil
}

// openPayload returns a payload's version, and its manifest files in the order that they apply.
func openPayload(metadata *file, files []*file, cluster Cluster) (version string, manifests []*file, err error) {
	var content struct {
		Version string `json:"version"`
	}
	if err := json.Unmarshal(metadata.text, &content); err != nil {
		return "", nil, &Error{File: metadata.place, Cause: "broken JSON: " + err.Error(), Next: "extract the payload again"}
	}
	dir := path.Dir(metadata.name)
	var own []*file
	for _, f := range files {
		switch {
		case f != metadata && path.Base(f.name) == metadataFile:
			return "", nil, &Error{File: f.place, Cause: "a second payload, beside " + metadata.place, Next: "point at one of them"}
		case f != metadata && path.Dir(f.name) == dir:
			manifests = append(manifests, f)
		case path.Base(dir) == "release-manifests" && path.Dir(f.name) == path.Join(path.Dir(dir), "manifests"):
			if err := render(f, content.Version, cluster); err != nil {
				return "", nil, err
			}
			own = append(own, f)
		}
	}
	return content.Version, append(own, manifests...), nil
}

// render fills in one of the cluster-version operator's own manifests, which are Go templates.
func render(f *file, version string, cluster Cluster) error {
	var text bytes.Buffer
	t, err := template.New(path.Base(f.name)).Parse(string(f.text))
	if err == nil {
		err = t.Execute(&text, struct{ ReleaseImage, ClusterProfile string }{"release:" + version, cmp.Or(cluster.Profile, DefaultProfile)})
	}
	if err != nil {
		return &Error{File: f.place, Cause: err.Error(), Next: "a payload's templates may use only .ReleaseImage and .ClusterProfile"}
	}
	f.text = text.Bytes()
	return nil
}

// excludes returns why the cluster leaves o out, or "" if it does not.
func (c Cluster) excludes(o *Object) string {
	annotations := o.GetAnnotations()
	if c.ExcludeID != "" && annotations["exclude.release.openshift.io/"+c.ExcludeID] == "true" {
		return "the payload excludes these for " + c.ExcludeID
	}
	if profile := cmp.Or(c.Profile, DefaultProfile); annotations["include.release.openshift.io/"+profile] != "true" {
		return "not in the profile " + profile
	}
	if list, found := annotations["release.openshift.io/feature-set"]; found {
		names, set := strings.Split(list, ","), cmp.Or(c.FeatureSet, DefaultFeatureSet)
		unknown := func(name string) bool { return name != set && !slices.Contains(featureSets, name) }
		if !slices.Contains(names, set) || slices.ContainsFunc(names, unknown) {
			return "not in the feature set " + set
		}
	}
	for name := range strings.SplitSeq(annotations["capability.openshift.io/name"], "+") {
		if name != "" && c.Capabilities != nil && !slices.Contains(c.Capabilities, name) {
			return "the capability " + name + " is not enabled"
		}
	}
	return ""
}

func (r *Release) addToPayload(o *Object, cluster Cluster) error {
	if reason := cluster.excludes(o); reason != "" {
		r.Skipped.Add(reason, o.Ref().String())
		return nil
	}
	annotations := o.GetAnnotations()
	o.CreateOnly = annotations["release.openshift.io/create-only"] == "true"
	switch value, found := annotations[deleteAnnotation]; {
	case !found:
		r.Objects = append(r.Objects, o)
	case value == "true":
		r.Removals = append(r.Removals, o)
	default:
		return annotationSource(o, deleteAnnotation).fault(fmt.Sprintf("%s of %s is %q", deleteAnnotation, o.Ref(), value), `write "true", or remove the annotation`)
	}
	return nil
}
