// Package spec is how a source, step or sink describes its settings, once: as
// a Go type with tags. Decoding, validation, the JSON Schema and the reference
// in the manual all come from that.
//
//	type settings struct {
//		URL   string        `setting:"url,required" doc:"The server's address."`
//		Every time.Duration `setting:"every" default:"5s" doc:"How often to poll."`
//		Mode  string        `setting:"mode" choices:"fast,safe" default:"safe" doc:"…"`
//		Count int           `setting:"count" min:"1" max:"1000" doc:"…"`
//	}
//
// A setting may be a string, bool, int, float64, time.Duration (positive, unless
// `min` says otherwise), event.Value (a literal), Secret, Path, File, Expr or
// encoding.TextUnmarshaler; or a pointer (nil when absent), slice (one item
// may stand without brackets), Map or struct of these. An embedded struct's
// settings are inlined. The option `neutral`, as in `setting:"url,neutral"`,
// marks a setting whose change leaves stored state valid.
package spec

import (
	"reflect"
)

// About presents a kind of component in the manual and in forms.
type About struct {
	// Name is what users type.
	Name string
	// Doc says what it does, in a sentence or two.
	Doc string
	// Example is YAML: the settings of a source or sink, or one line of `steps`.
	Example string
}

// Kind is a type of source, step or sink. It builds a T in an environment E.
type Kind[E, T any] struct {
	About
	Settings reflect.Type
	build    func(settings any, env E) (T, error)
}

// Describe makes a Kind whose settings are an S. build checks what tags cannot,
// reports it with Errorf, and must not touch the network.
func Describe[S, E, T any](about About, build func(settings *S, env E) (T, error)) Kind[E, T] {
	return Kind[E, T]{
		About:    about,
		Settings: reflect.TypeFor[S](),
		build:    func(settings any, env E) (T, error) { return build(settings.(*S), env) },
	}
}

// Decode reads the kind's settings from node. They are usable only if there is no mistake.
func (k Kind[E, T]) Decode(node *Node, dir string) (settings any, mistakes []Mistake) {
	settings = reflect.New(k.Settings).Interface()
	return settings, Decode(node, dir, settings)
}

// Build makes the component from settings that Decode returned.
func (k Kind[E, T]) Build(settings any, env E) (T, error) { return k.build(settings, env) }

// BuildFromYAML decodes and builds in one go, with paths relative to dir.
func (k Kind[E, T]) BuildFromYAML(text, dir string, env E) (built T, err error) {
	node, mistakes := Parse([]byte(text), nil)
	if len(mistakes) > 0 {
		return built, mistakes[0]
	}
	settings, mistakes := k.Decode(node, dir)
	if len(mistakes) > 0 {
		return built, mistakes[0]
	}
	return k.Build(settings, env)
}
