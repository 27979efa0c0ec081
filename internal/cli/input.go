package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/release"
)

// inputFlags say what to read besides the two releases, and how.
type inputFlags struct {
	objects, objectsAfter, with []string
	namespace                   string
	fromVersion, toVersion      string
	cluster                     release.Cluster
}

func (f *inputFlags) bind(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.objects, "objects", nil, "users' objects at `PATH` that exist before the upgrade (repeatable)")
	flags.StringArrayVar(&f.objectsAfter, "objects-after", nil, "users' objects at `PATH` that are made after the upgrade (repeatable)")
	flags.StringArrayVar(&f.with, "with", nil, "what the releases presume, at `PATH`: other projects' CRDs, say (repeatable)")
	flags.StringVarP(&f.namespace, "namespace", "n", "default", "the `NAMESPACE` of objects that name none")
	flags.StringVar(&f.fromVersion, "from-version", "", "call FROM this `VERSION` (default: its metadata, label or digest)")
	flags.StringVar(&f.toVersion, "version", "", "call TO this `VERSION` (default: its metadata, label or digest)")
	flags.StringVar(&f.cluster.Profile, "profile", release.DefaultProfile, "for OpenShift payloads: the cluster's `PROFILE`")
	flags.StringVar(&f.cluster.FeatureSet, "feature-set", release.DefaultFeatureSet, "for OpenShift payloads: the cluster's feature `SET`")
	flags.StringSliceVar(&f.cluster.Capabilities, "capabilities", nil, "for OpenShift payloads: the enabled capabilities, as a `LIST` (default: all)")
	flags.StringVar(&f.cluster.ExcludeID, "exclude-id", "", "for OpenShift payloads: leave out what is excluded for `ID`")
}

// load reads all of the input, so that a fault in any of it is reported before anything starts.
// releases are FROM and TO, or just TO, in which case in.From is nil.
func (f *inputFlags) load(releases []string, stdin io.Reader, plainCharts bool) (in itinerary.Input, err error) {
	if faults := validation.IsDNS1123Label(f.namespace); len(faults) > 0 {
		return in, fmt.Errorf("--namespace %q is no namespace name; use up to 63 lower-case letters, digits and dashes", f.namespace)
	}
	paths := slices.Concat(releases, f.objects, f.objectsAfter, f.with)
	if i := slices.Index(paths, release.Stdin); i >= 0 && slices.Contains(paths[i+1:], release.Stdin) {
		return in, errors.New("standard input can be read only once; give the other as a path, or as <(command)")
	}
	read := func(path string, opts release.Options) *release.Release {
		if err != nil {
			return nil
		}
		opts.Stdin, opts.Cluster = stdin, f.cluster
		var r *release.Release
		r, err = release.Load(path, opts)
		return r
	}
	readAll := func(paths []string) *release.Release {
		var parts []*release.Release
		for _, path := range paths {
			if part := read(path, release.Options{}); part != nil {
				parts = append(parts, part)
			}
		}
		return release.Join(parts...)
	}
	if len(releases) > 1 {
		in.From = read(releases[0], release.Options{Version: f.fromVersion, PlainCharts: plainCharts})
	}
	in.To = read(releases[len(releases)-1], release.Options{Version: f.toVersion, PlainCharts: plainCharts})
	in.Objects, in.ObjectsAfter, in.With = readAll(f.objects), readAll(f.objectsAfter), readAll(f.with)
	if err != nil {
		return in, err
	}
	if err := release.Resolve(f.namespace, slices.DeleteFunc(in.All(), func(r *release.Release) bool { return r == nil })...); err != nil {
		return in, err
	}
	// Findings name both releases, and must not say that 1.0 has what 1.0 lacks.
	if in.From != nil && in.From.Name == in.To.Name {
		in.From.Name, in.To.Name = in.From.Name+" (FROM)", in.To.Name+" (TO)"
	}
	return in, nil
}
