package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gateway/internal/spec"
	"gateway/internal/suggest"
)

// MaxSize is the largest configuration file.
const MaxSize = 4 << 20

// Options say how a configuration is read.
type Options struct {
	Catalog Catalog
	// Offline is for a replay, which connects to nothing: sinks are skipped, and sources need no secrets.
	Offline bool
}

// Load reads a configuration file. The error is for a file that cannot be read or parsed at all.
func Load(path string, options Options) (*Config, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text, options)
}

// ReadText reads a text file in UTF-8, or in what its byte order mark says.
func ReadText(path string) ([]byte, error) {
	file, err := spec.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return DecodeText(file.Data)
}

// DecodeText is ReadText for a file's content.
func DecodeText(content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	return text, err
}

// Parse reads a configuration from text, as if it stood in the file at path.
func Parse(path string, text []byte, options Options) (*Config, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d MB, which no configuration needs", path, MaxSize>>20)
	}
	l := loader{Config: &Config{Path: path}, Options: options, dir: filepath.Dir(path)}
	l.readBox()
	root, mistakes := spec.Parse([]byte(strings.ReplaceAll(string(text), "\r\n", "\n")), l.resolve)
	if l.add(mistakes...); root == nil {
		return nil, l.Err()
	}
	if root.Shape == spec.Scalar || root.Shape == spec.Sequence {
		l.add(root.Mistakef("a configuration is a mapping with sources, pipelines and sinks"))
		return nil, l.Err()
	}
	l.load(root)
	l.noteFiles(root, "")
	return l.Config, nil
}

type loader struct {
	*Config
	Options
	dir string
	box Box
	// boxErr says why the box's own file cannot be used.
	boxErr error
}

func (l *loader) load(root *spec.Node) {
	var document Document
	l.add(spec.Decode(root, l.dir, &document)...)
	l.General = document.General
	if web := root.Child("web"); web != nil {
		l.SetsListen = web.Child("listen") != nil
	}
	l.takeBoxName(root)
	for _, entry := range document.Sources {
		if l.Offline {
			tolerateUnresolved(entry.Value)
		}
		l.Sources = append(l.Sources, connector(l, "source", entry.Value, l.Catalog.Sources))
	}
	for _, entry := range document.Pipelines {
		if slices.Contains(document.Sources.Names(), entry.Name) {
			l.add(entry.Value.Mistakef("%q is already the name of a source; give the pipeline another", entry.Name))
			continue
		}
		l.Pipelines = append(l.Pipelines, l.pipeline(entry.Value))
	}
	for _, entry := range document.Sinks {
		if !l.Offline {
			l.Sinks = append(l.Sinks, connector(l, "sink", entry.Value, l.Catalog.Sinks))
		}
	}
	streams, sinks := l.Streams(), document.Sinks.Names()
	for _, pipeline := range l.Pipelines {
		pipeline.From = known(pipeline, "from", pipeline.From, "source or pipeline", streams)
		pipeline.To = known(pipeline, "to", pipeline.To, "sink", sinks)
	}
}

// noteFiles lists the files that decoding has come across.
func (l *loader) noteFiles(node *spec.Node, setting string) {
	if node.Key != nil {
		setting = node.Key.Text
	}
	if node.NamesFile {
		l.Files = append(l.Files, NamedFile{spec.Resolve(l.dir, node.Text), setting, node.Line, node.Column})
	}
	for _, child := range node.Children {
		l.noteFiles(child, setting)
	}
}

// known blames, and leaves out, the names that refer to nothing or stand twice.
func known(pipeline *Pipeline, setting string, names []string, family string, choices []string) []string {
	var good []string
	for i, name := range names {
		path := fmt.Sprint(setting, ".", i)
		switch {
		case name == "":
		case !slices.Contains(choices, name):
			pipeline.Blame(spec.Errorf(path, "there is no %s called %q%s", family, name, suggest.Hint(name, choices)))
		case slices.Contains(good, name):
			pipeline.Blame(spec.Errorf(path, "%q stands twice in %s, so each event would count twice", name, setting))
		default:
			good = append(good, name)
		}
	}
	return good
}

func (l *loader) checkName(node *spec.Node) string {
	if err := new(Name).UnmarshalText([]byte(node.Key.Text)); err != nil {
		l.add(node.Key.Mistakef("%v", err))
	}
	return node.Key.Text
}

func connector[E, T any](l *loader, family string, node *spec.Node, kinds []spec.Kind[E, T]) *Component[E, T] {
	component := &Component[E, T]{Name: l.checkName(node), node: node, report: l.add}
	kindNode := node.Child("type")
	if kindNode == nil {
		l.add(node.Mistakef("%s %q needs a type%s", family, component.Name, suggest.Hint("", namesOf(kinds))))
		return component
	}
	settings := *node
	settings.Children = slices.DeleteFunc(slices.Clone(node.Children), func(child *spec.Node) bool { return child == kindNode })
	component.decode(l, "type of "+family, kindNode, &settings, kinds)
	if address := node.Child("url"); address != nil {
		l.hide(passwordIn(address.Text))
	}
	return component
}

func (c *Component[E, T]) decode(l *loader, family string, name, settings *spec.Node, kinds []spec.Kind[E, T]) {
	i := slices.Index(namesOf(kinds), name.Text)
	if i < 0 {
		l.add(name.Mistakef("unknown %s %q%s", family, name.Written, suggest.Hint(name.Text, namesOf(kinds))))
		return
	}
	c.Kind = kinds[i]
	decoded, mistakes := c.Kind.Decode(settings, l.dir)
	l.hide(spec.Secrets(decoded)...)
	if c.report(mistakes...); len(mistakes) == 0 {
		c.Settings = decoded
	}
}

func namesOf[E, T any](kinds []spec.Kind[E, T]) []string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.Name
	}
	return names
}

func (l *loader) pipeline(node *spec.Node) *Pipeline {
	var settings PipelineSettings
	l.add(spec.Decode(node, l.dir, &settings)...)
	pipeline := &Pipeline{Name: l.checkName(node), From: settings.From, To: settings.To, node: node, config: l.Config}
	for _, item := range settings.Steps {
		switch {
		case item.Shape != spec.Mapping || len(item.Children) == 0:
			l.add(item.Mistakef("write a step as its name and its settings, like `- filter: temperature > 30`"))
		case len(item.Children) > 1:
			first, second := item.Children[0].Key, item.Children[1].Key
			l.add(second.Mistakef("%q stands beside %q; indent it further if it is a setting, or start it with a dash if it is a step",
				second.Written, first.Written))
		default:
			child := item.Children[0]
			step := &Step{Name: child.Key.Text, node: child, report: pipeline.addToSteps}
			step.decode(l, "step", child.Key, child, l.Catalog.Steps)
			pipeline.Steps = append(pipeline.Steps, step)
		}
	}
	return pipeline
}
