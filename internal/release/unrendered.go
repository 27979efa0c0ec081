package release

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/changeover-project/changeover/internal/object"
)

const kustomizeGroup = "kustomize.config.k8s.io"

// unrendered refuses the input of another tool: read as manifests, it would be judged as something it is not.
func unrendered(root string, files []*file, plainCharts bool) error {
	templated := slices.ContainsFunc(files, func(f *file) bool {
		return strings.Contains("/"+f.name, "/templates/") && bytes.Contains(f.text, []byte("{{"))
	})
	for _, f := range files {
		switch path.Base(f.name) {
		case "Chart.yaml":
			if plainCharts && !templated {
				continue
			}
			chart := filepath.Dir(f.place)
			if ext := filepath.Ext(root); ext == ".tgz" || ext == ".gz" || ext == ".tar" {
				chart = root
			}
			return &Error{
				File:  f.place,
				Cause: "this is a Helm chart, not manifests",
				Next:  fmt.Sprintf("render it: <(helm template NAME %s --include-crds)", chart),
			}
		case "kustomization.yaml", "kustomization.yml", "Kustomization":
			if !bytes.Contains(f.text, []byte("kustomize.toolkit.fluxcd.io/v1")) {
				return unrenderedKustomization(Source{File: f.place})
			}
		}
	}
	return nil
}

// unrenderedKind does the same for input that is known by its content.
func unrenderedKind(o *Object) error {
	switch kind := object.KindOf(o.Unstructured); {
	case kind.Group == kustomizeGroup:
		return unrenderedKustomization(o.Source)
	case kind.Group == "operators.coreos.com" && kind.Kind == "ClusterServiceVersion":
		return o.Source.fault("this is an OLM bundle, whose Deployments and RBAC exist only once OLM has rendered them",
			"give the plain manifests that it was generated from, such as <(kubectl kustomize config/default)")
	}
	return nil
}

func unrenderedKustomization(at Source) error {
	return at.fault("this is a kustomization, not manifests", fmt.Sprintf("render it: <(kubectl kustomize %s)", filepath.Dir(at.File)))
}
