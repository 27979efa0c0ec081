package finding

import "slices"

// Gap is something that a run did not exercise, so that silence about it is not taken for a pass.
type Gap struct {
	Reason string `json:"reason"`
	// Subjects are the objects or files concerned.
	Subjects []string `json:"subjects"`
}

// Gaps gathers subjects under their reasons, each once.
type Gaps []Gap

// Add records that subject was not exercised for the reason.
func (g *Gaps) Add(reason, subject string) {
	i := slices.IndexFunc(*g, func(gap Gap) bool { return gap.Reason == reason })
	if i < 0 {
		i = len(*g)
		*g = append(*g, Gap{Reason: reason})
	}
	gap := &(*g)[i]
	if at, found := slices.BinarySearch(gap.Subjects, subject); !found {
		gap.Subjects = slices.Insert(gap.Subjects, at, subject)
	}
}

// Merge adds all of other.
func (g *Gaps) Merge(other Gaps) {
	for _, gap := range other {
		for _, subject := range gap.Subjects {
			g.Add(gap.Reason, subject)
		}
	}
}
