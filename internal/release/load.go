package release

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Options say how to read a release.
type Options struct {
	// Stdin is read when the path is "-".
	Stdin io.Reader
	// Version overrides the one that the release declares.
	Version string
	// Cluster selects the objects of an OpenShift payload.
	Cluster Cluster
	// PlainCharts admits a Helm chart whose templates are manifests already.
	PlainCharts bool
}

// Load reads the release at path: a directory, a file, a tar archive, a pipe, or "-".
// Faults in it come back as an *Error. Call Resolve before using the release.
func Load(path string, opts Options) (*Release, error) {
	r := &Release{Path: path, Version: opts.Version}
	files, err := r.open(opts.Stdin)
	if err != nil {
		return nil, unreadable(r.place(), err)
	}
	slices.SortFunc(files, func(a, b *file) int { return cmp.Compare(a.name, b.name) })
	if metadata := payloadMetadata(files); metadata != nil {
		var version string
		version, files, err = openPayload(metadata, files, opts.Cluster)
		r.Payload, r.Version = true, cmp.Or(r.Version, version)
	} else {
		err = unrendered(path, files, opts.PlainCharts)
	}
	if err != nil {
		return nil, err
	}
	objects, err := r.decodeAll(files)
	if err != nil {
		return nil, err
	}
	for i, o := range objects {
		o.Position = i
		if err := r.add(o, opts.Cluster); err != nil {
			return nil, err
		}
	}
	if len(r.Objects)+len(r.Removals) == 0 {
		return nil, r.empty()
	}
	return r, nil
}

// place is the release's path as messages give it.
func (r *Release) place() string {
	if r.Path == Stdin {
		return "stdin"
	}
	return r.Path
}

func (r *Release) open(stdin io.Reader) ([]*file, error) {
	if r.Path == Stdin {
		files, _, err := readStream(r.place(), stdin)
		return files, err
	}
	if strings.Contains(r.Path, "://") {
		return nil, &Error{File: r.Path, Cause: "a release is not read from a URL", Next: "download its manifests, and give their path or pipe them in"}
	}
	f, err := os.Open(r.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		r.Reusable = true
		return readDirectory(r.Path, info)
	case info.Size() > maxReleaseBytes:
		return nil, errTooLarge
	}
	files, plain, err := readStream(r.Path, f)
	r.Reusable = plain && info.Mode().IsRegular() && !strings.HasPrefix(r.Path, "/dev/")
	return files, err
}

func unreadable(place string, err error) error {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault
	}
	if errors.Is(err, errTooLarge) {
		return tooLarge(place)
	}
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		return &Error{File: fault.Path, Cause: fault.Err.Error(), Next: "check the path"}
	}
	return &Error{File: place, Cause: "it is cut off or damaged: " + err.Error(), Next: "make or download it again"}
}

// decodeAll returns the objects of the files in order, or the first fault.
func (r *Release) decodeAll(files []*file) ([]*Object, error) {
	var documents []*document
	for _, f := range files {
		found, err := split(f)
		if err != nil {
			return nil, err
		}
		if documents = append(documents, found...); len(documents) > maxObjects {
			return nil, tooMany(r.place())
		}
	}
	decoded, faults := make([][]*Object, len(documents)), make([]error, len(documents))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, d := range documents {
		group.Go(func() error {
			decoded[i], faults[i] = decode(d)
			return nil
		})
	}
	_ = group.Wait()
	if err := cmp.Or(faults...); err != nil {
		return nil, err
	}
	for i, d := range documents {
		if len(decoded[i]) == 0 {
			r.Skipped.Add("not manifests", fmt.Sprintf("%s:%d", d.file.place, d.line))
		}
	}
	objects := slices.Concat(decoded...)
	if len(objects) > maxObjects {
		return nil, tooMany(r.place())
	}
	return objects, nil
}

func (r *Release) add(o *Object, cluster Cluster) error {
	if err := readLevel(o); err != nil {
		return err
	}
	if r.Payload {
		return r.addToPayload(o, cluster)
	}
	if !readHook(o) {
		r.Skipped.Add("hooks for tests, failures and deletion are left out", o.Ref().String())
		return nil
	}
	o.Keep, o.Forced = asksToBeKept(o), asksToBeForced(o)
	r.Objects = append(r.Objects, o)
	return nil
}

func (r *Release) empty() error {
	fault := &Error{File: r.place(), Cause: "it holds no Kubernetes objects", Next: "point at rendered manifests in .yaml, .yml or .json files"}
	if len(r.Skipped) > 0 {
		fault.Cause += fmt.Sprintf(" to apply (%s: %s)", r.Skipped[0].Reason, r.Skipped[0].Subjects[0])
	}
	if r.Payload {
		fault.Next = "check --profile and --feature-set"
	}
	return fault
}

// Join makes one release of several, for the paths of a repeated flag. It may be empty.
func Join(parts ...*Release) *Release {
	joined := &Release{}
	for _, part := range parts {
		joined.Objects = append(joined.Objects, part.Objects...)
		joined.Skipped.Merge(part.Skipped)
	}
	return joined
}
