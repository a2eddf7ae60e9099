package flow

import (
	"regexp"
	"slices"

	"gateway/config"
	"gateway/internal/spec"
)

var listAggregate = regexp.MustCompile(`\b(collect|modes) *\(`)

func makesLists(s *config.Step) bool {
	return s.Settings != nil && listAggregate.MatchString(spec.Identity(s.Settings))
}

func readsAnotherStream(s *config.Step) bool { return s.Name == "join" || s.Name == "lookup" }

// listsReach reports whether a list that some step makes can arrive at a place in a pipeline.
func listsReach(cfg *config.Config, p *config.Pipeline, place int) bool {
	before, feeders := slices.Clone(p.Steps[:place]), slices.Clone(p.From)
	for rest := slices.Clone(cfg.Pipelines); ; {
		// Which stream a step reads is known only once it is built, so any may be meant.
		anyStream := slices.ContainsFunc(before, readsAnotherStream)
		i := slices.IndexFunc(rest, func(other *config.Pipeline) bool { return anyStream || slices.Contains(feeders, other.Name) })
		if i < 0 {
			return slices.ContainsFunc(before, makesLists)
		}
		before, feeders = append(before, rest[i].Steps...), append(feeders, rest[i].From...)
		rest = slices.Delete(rest, i, i+1)
	}
}
