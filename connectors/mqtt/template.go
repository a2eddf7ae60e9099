package mqtt

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// template is a topic with places for values.
type template []piece

// piece is literal text, and then the place of a field, if it has a name.
type piece struct {
	text  string
	field event.Slot
}

var placeholder = regexp.MustCompile(`\{([^{}]+)\}`)

func parseTemplate(topic, gateway string) (template, error) {
	topic = strings.ReplaceAll(topic, "{gateway}", gateway)
	texts, names := placeholder.Split(topic, -1), placeholder.FindAllStringSubmatch(topic, -1)
	if literal := strings.Join(texts, ""); topic == "" || strings.ContainsAny(literal, "+#{}") || strings.ContainsFunc(literal, forbidden) {
		return nil, spec.Errorf("topic", "a topic to publish on holds no + or #, and braces only around a field's name, as in alarms/{machine}")
	}
	pieces := make(template, len(texts))
	for i, text := range texts {
		if pieces[i].text = text; i < len(names) {
			pieces[i].field = event.NewSlot(names[i][1])
		}
	}
	return pieces, nil
}

func (t template) fill(output *connectors.Output) (string, error) {
	var topic []byte
	for i := range t {
		topic = append(topic, t[i].text...)
		switch name, value := t[i].field.Name.String(), t[i].field.Get(&output.Event); {
		case name == "pipeline":
			topic = appendLevel(topic, output.Pipeline)
		case !value.Missing():
			topic = appendLevel(topic, value.String())
		case name != "":
			return "", fmt.Errorf("the topic needs the field %q, which the event does not have", name)
		}
	}
	if len(topic) == 0 || len(topic) > math.MaxUint16 {
		return "", errors.New("the topic would be empty, or longer than 65,535 bytes")
	}
	return string(topic), nil
}

// appendLevel keeps a value within its level, by percent-encoding what has a meaning in topics or is not allowed there.
func appendLevel(topic []byte, value string) []byte {
	for len(value) > 0 {
		r, size := utf8.DecodeRuneInString(value)
		if strings.ContainsRune("/+#%", r) || r == '$' && len(topic) == 0 || forbidden(r) {
			for _, b := range []byte(value[:size]) {
				topic = fmt.Appendf(topic, "%%%02X", b)
			}
		} else {
			topic = append(topic, value[:size]...)
		}
		value = value[size:]
	}
	return topic
}

// forbidden runes make a broker close the connection.
func forbidden(r rune) bool {
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Noncharacter_Code_Point)
}
