package web

import (
	"reflect"
	"slices"

	"gateway/config"
	"gateway/config/draft"
	"gateway/internal/preview"
	"gateway/internal/spec"
)

// forms describes every setting, for the page to make its forms from.
type forms struct {
	General spec.Field `json:"general"`
	Sources []kindForm `json:"sources"`
	Steps   []kindForm `json:"steps"`
	Sinks   []kindForm `json:"sinks"`
}

type kindForm struct {
	Name      string      `json:"name"`
	Doc       string      `json:"doc"`
	Example   draft.Value `json:"example"`
	Form      spec.Field  `json:"form"`
	Browsable bool        `json:"browsable,omitempty"`
}

func formsOf(catalog config.Catalog) forms {
	return forms{spec.Form(reflect.TypeFor[config.General]()), kindForms(catalog.Sources), kindForms(catalog.Steps), kindForms(catalog.Sinks)}
}

func kindForms[E, T any](kinds []spec.Kind[E, T]) (all []kindForm) {
	for _, kind := range kinds {
		all = append(all, kindForm{kind.Name, kind.Doc, draft.Outline(kind.Example), spec.Form(kind.Settings), preview.Browsable(kind.Settings)})
	}
	return all
}

func (f forms) secrets() *draft.Secrets {
	all := []spec.Field{f.General}
	for _, kind := range slices.Concat(f.Sources, f.Sinks) {
		all = append(all, kind.Form)
	}
	return draft.NewSecrets(all)
}

func (s *Server) catalog(call, nothing) (forms, error) { return formsOf(s.Catalog), nil }
