package decode

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gateway/internal/spec"
)

// maxTopicBytes bounds the cache of topics.
const maxTopicBytes = 8 << 20

// Filter returns the MQTT filter of a pattern, in which each {name} is a +.
func Filter(text string) (string, error) {
	p, err := parsePattern(text)
	filter := slices.Clone(p.levels)
	for i, level := range filter {
		if fieldOf(level) != "" {
			filter[i] = "+"
		}
	}
	return p.share + strings.Join(filter, "/"), err
}

type pattern struct {
	share  string
	levels []string
	// nameFrom is the first level that goes into a bare value's name.
	nameFrom int
}

// fieldOf returns the name in a level such as {machine}, or "".
func fieldOf(level string) string {
	if len(level) > 2 && level[0] == '{' && level[len(level)-1] == '}' {
		return strings.TrimSpace(level[1 : len(level)-1])
	}
	return ""
}

func parsePattern(text string) (pattern, error) {
	p := pattern{levels: strings.Split(text, "/")}
	switch {
	case text == "":
		return p, errors.New("a topic cannot be empty")
	case p.levels[0] == "$share" && (len(p.levels) < 3 || p.levels[1] == "" || strings.ContainsAny(p.levels[1], "+#{}")):
		return p, fmt.Errorf("%q: write a shared topic as $share/GROUP/TOPIC", text)
	case p.levels[0] == "$share":
		p.share, p.levels = "$share/"+p.levels[1]+"/", p.levels[2:]
	}
	for i, level := range p.levels {
		switch name := fieldOf(level); {
		case level == "#" && i < len(p.levels)-1:
			return p, fmt.Errorf("%q: # can only be the last level; + stands for one level", text)
		case level == "#" || level == "+":
		case name == "time":
			return p, fmt.Errorf("%q: a field cannot be called time; choose another name", text)
		case name != "" && slices.ContainsFunc(p.levels[:i], func(earlier string) bool { return fieldOf(earlier) == name }):
			return p, fmt.Errorf("%q names {%s} twice", text, name)
		case strings.ContainsAny(name, "{}") || name == "" && strings.ContainsAny(level, "+#{}\x00"):
			return p, fmt.Errorf("%q: +, # and {name} each stand for a whole level between slashes", text)
		}
	}
	p.nameFrom = slices.IndexFunc(p.levels, func(level string) bool { return level == "+" || level == "#" })
	if p.nameFrom < 0 {
		p.nameFrom = len(p.levels) - 1
	}
	return p, nil
}

func (p pattern) matches(levels []string) bool {
	for i, level := range p.levels {
		if level == "#" {
			return true
		}
		if i >= len(levels) || level != levels[i] && level != "+" && fieldOf(level) == "" {
			return false
		}
	}
	return len(levels) == len(p.levels)
}

func (p pattern) fieldCount() (count int) {
	for _, level := range p.levels {
		if fieldOf(level) != "" {
			count++
		}
	}
	return count
}

// topic is what one topic adds to its messages.
type topic struct {
	text   string
	fields []topicField
	name   string // of a bare value
	// address is set for a topic that is to be read as Sparkplug B.
	address *address
}

type topicField struct {
	column *column
	text   string
}

// bareName names a bare value. Where the topic has no level to spare, each type gets a field of its own.
func (t *topic) bareName(value []byte, isText bool) string {
	if t.name != "" {
		return t.name
	}
	_, isNumber := parseLocalNumber(value, '.')
	switch _, isBool := parseBool(value, false); {
	case value == nil || isNumber && !isText:
		return "value"
	case isBool && !isText:
		return "flag"
	}
	return "text"
}

type topics struct {
	patterns []pattern
	known    map[string]*topic
	bytes    int
}

func (t *topics) configure(texts []string) error {
	t.known = map[string]*topic{}
	var mistakes []error
	for i, text := range texts {
		p, err := parsePattern(text)
		if err != nil {
			mistakes = append(mistakes, spec.Errorf(fmt.Sprint("topics.", i), "%w", err))
		}
		t.patterns = append(t.patterns, p)
	}
	// The values of hall/temp and barn/temp must not share a field.
	for i, p := range t.patterns {
		last := p.levels[len(p.levels)-1]
		endsAlike := func(q pattern) bool {
			return q.fieldCount() == 0 && q.levels[len(q.levels)-1] == last && !slices.Equal(q.levels, p.levels)
		}
		if p.fieldCount() == 0 && slices.ContainsFunc(t.patterns, endsAlike) {
			t.patterns[i].nameFrom = 0
		}
	}
	// Where patterns overlap, the one that names most fields counts.
	slices.SortStableFunc(t.patterns, func(p, q pattern) int { return q.fieldCount() - p.fieldCount() })
	return errors.Join(mistakes...)
}

func (t *topics) mayStartWith(level string) bool {
	return slices.ContainsFunc(t.patterns, func(p pattern) bool {
		return pattern{levels: p.levels[:1]}.matches([]string{level})
	})
}

func (t *topics) resolve(text string, b *builder) *topic {
	if known := t.known[text]; known != nil {
		return known
	}
	if t.bytes += columnOverhead + 2*len(text); t.bytes > maxTopicBytes {
		clear(t.known)
		t.bytes = 0
	}
	// The caller's string may share its memory with a payload.
	text = strings.Clone(text)
	levels := strings.Split(strings.ToValidUTF8(text, "\uFFFD"), "/")
	made := &topic{text: text}
	if levels[0] == sparkplugNamespace || b.settings.Format == formatSparkplug {
		made.address = parseAddress(levels)
		made.address.complete = t.showsAllOf(made.address)
	}
	p := pattern{nameFrom: len(levels) - 1}
	if i := slices.IndexFunc(t.patterns, func(p pattern) bool { return p.matches(levels) }); i >= 0 {
		p = t.patterns[i]
	}
	var name []string
	for i, level := range levels {
		switch {
		case i < len(p.levels) && fieldOf(p.levels[i]) != "":
			made.fields = append(made.fields, topicField{b.named(fieldOf(p.levels[i])), level})
		case i >= min(p.nameFrom, len(levels)-1) && level != "":
			name = append(name, level)
		}
	}
	made.name = strings.Join(name, ".")
	t.known[text] = made
	return made
}
