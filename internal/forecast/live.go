package forecast

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// Live returns the model of a real cluster, which holds snapshot and runs the release from.
func Live(opts Options, snapshot object.Set, from *release.Release) *Cluster {
	c := New(opts, snapshot)
	c.live = true
	for key, manifest := range from.Set() {
		if c.objects[key] != nil {
			c.applied[key] = manifest
		}
		if c.running[key] != nil {
			c.running[key] = manifest
		}
	}
	return c
}

// Without returns a cluster in the same place that holds nothing of the releases.
func (c *Cluster) Without(releases ...*release.Release) *Cluster {
	empty := c.Clone()
	empty.live = false
	for _, r := range releases {
		for _, o := range r.Objects {
			// What else is in a Namespace belongs to the place.
			if o.Key().GroupKind != object.Namespace {
				empty.remove(o.Key())
			}
		}
	}
	return empty
}

// Survey stands in for the install in a live cluster. Its record shows the faults that are there already.
func (c *Cluster) Survey(leg itinerary.Leg) evidence.Record {
	m := c.begin(leg)
	given := *leg.Create
	given.Objects = nil
	for _, o := range leg.Create.Objects {
		if !o.Source.Live() {
			given.Objects = append(given.Objects, o)
			continue
		}
		s := newSample(o, o.Unstructured)
		c.use(s)
		c.objects.Add(s.held)
		c.keep(s)
	}
	m.create(&given, evidence.Create)
	return m.end()
}

// Fate sums up what becomes of a live object that goes through the clusters in turn, the first being the
// one that it is in. Objects with one fate give one finding, so one of them can stand for all.
func Fate(o *release.Object, clusters ...*Cluster) string {
	s := newSample(o, o.Unstructured)
	var fate strings.Builder
	for _, c := range clusters {
		crd := c.definitionOf(s.held)
		if crd == nil {
			return fate.String() + "gone"
		}
		record := c.use(s)
		for _, r := range record.Refusals {
			fmt.Fprintln(&fate, r.Reason, r.By, shapes(r.Fields))
		}
		for _, compared := range record.Comparisons {
			was := clusters[0].definitionOf(o.Unstructured).Served(compared.Held.GroupVersionKind().Version)
			var lost []string
			for _, d := range object.Missing(object.Content(compared.Held), object.Content(compared.Now)) {
				lost = append(lost, fmt.Sprint(d.Path.Shape(), reflect.DeepEqual(was.Default(d.Path), d.Want)))
			}
			invalid := crd.Served(compared.Now.GroupVersionKind().Version).InvalidStatus(compared.Now)
			fmt.Fprintln(&fate, slices.Compact(slices.Sorted(slices.Values(lost))), len(invalid) > 0)
		}
	}
	return fate.String()
}

func shapes(fields []string) []string {
	unique := map[string]bool{}
	for _, field := range fields {
		unique[object.ParsePath(field).Shape()] = true
	}
	return slices.Sorted(maps.Keys(unique))
}
