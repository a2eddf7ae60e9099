package ml

import (
	"errors"

	"gateway/internal/spec"
)

// Description tells a person what a model file takes and gives.
type Description struct {
	// Format names the kind of file, and the program that wrote it.
	Format string `json:"format"`
	// Takes and Gives are phrases, such as "3 inputs" and "the probability of class 1".
	Takes string `json:"takes"`
	Gives string `json:"gives"`
	// Features is how many fields the step's `inputs` must name.
	Features int `json:"features"`
	// Names lists those fields, if the model has a named input for each.
	Names []string `json:"names,omitempty"`
	// Steps is how many of the latest events one prediction reads.
	Steps int `json:"steps"`
	// Plain says that the model ends in a plain number, so that the step needs `logit` or `raw`.
	Plain bool `json:"plain"`

	Model *Model `json:"-"`
}

// Describe loads a model as the step would, except that a plain ending is no error.
func Describe(file spec.File, options Options) (Description, error) {
	m, err := Load(file, options)
	plain := errors.Is(err, errPlainEnding)
	if plain {
		options.Logit = true
		m, err = Load(file, options)
	}
	if err != nil {
		return Description{}, err
	}
	d := Description{
		Format: m.format, Takes: m.takes(), Gives: m.meaning,
		Features: m.Features(), Names: m.featureNames(), Steps: m.Steps(), Plain: plain, Model: m,
	}
	if plain {
		d.Gives = "a plain number: give the step `logit: true` for a classifier, or `raw: true` for a regression"
	}
	return d, nil
}
