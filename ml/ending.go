package ml

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gateway/internal/suggest"
	"gateway/ml/graph"
)

// errPlainEnding means that Options.Logit or Options.Raw is needed.
var errPlainEnding = errors.New("the model ends in a plain number, not a probability")

var nan = math.NaN()

// An ending makes one number of a model's output.
type ending func(values []float32) float64

func (m *Model) findEnding(output graph.Output, options Options) (read ending, meaning string) {
	v := output.Value
	if options.Raw && v.Size() > 1 && v.Dim(-1) == v.Size() && output.Classes == nil && options.Class == "" && !v.IsProbability() {
		graph.Refuse("the model gives %d numbers: choose one by its position with `class`, counting from 0", v.Size())
	}
	class, label := chooseClass(output, options.Class)
	subject := "the positive class"
	if label != "" {
		subject = "class " + label
	}
	plain := func(values []float32) float64 { return float64(values[class]) }
	isProbability := v.IsProbability() || output.Classes != nil && v.Size() > 1 && m.alwaysSumsTo(1)
	switch {
	case options.Logit && options.Raw:
		graph.Refuse("`logit` and `raw` exclude each other")
	case options.Raw:
		return plain, "the model's number as it is"
	case options.Logit && (isProbability || v.IsLogProbability()):
		graph.Refuse("the model already ends in a probability: remove `logit`")
	case options.Logit && (v.Size() == 1 || output.Classes != nil && m.alwaysSumsTo(0)):
		return func(values []float32) float64 { return 1 / (1 + math.Exp(-plain(values))) }, "the sigmoid of the logit of " + subject
	case options.Logit:
		return func(values []float32) float64 { return softmax(values, class) }, "the softmax of the logits, for " + subject
	case v.IsLogProbability():
		return func(values []float32) float64 { return min(math.Exp(plain(values)), 1) }, "the probability of " + subject
	case !isProbability:
		graph.Refuse("%w: add `logit: true` if that is a classifier's logit, or `raw: true` if it is a regression", errPlainEnding)
	case v.Size() > 1 && options.Class == "" && !m.alwaysSumsTo(1):
		graph.Refuse("the model gives two probabilities that do not add up to 1: choose one with `class: 0` or `class: 1`")
	}
	return func(values []float32) float64 { return min(max(plain(values), 0), 1) }, "the probability of " + subject
}

// chooseClass returns the place of the wanted element in an output, and its name if it has one.
func chooseClass(output graph.Output, wanted string) (place int, label string) {
	v, labels := output.Value, output.Classes
	if v.Size() > 1 && v.Dim(-1) != v.Size() {
		graph.Refuse("the model gives an array of shape %v for each event, not one prediction: end it in a single unit", v.Shape)
	}
	if v.Size() == 1 {
		if wanted != "" {
			graph.Refuse("the model gives a single number, so there is no `class` to choose")
		}
		return 0, ""
	}
	if len(labels) != v.Size() {
		labels = make([]string, v.Size())
		for i := range labels {
			labels[i] = strconv.Itoa(i)
		}
	}
	switch {
	case wanted != "":
		if place = slices.Index(labels, wanted); place < 0 {
			graph.Refuse("the model has no class %q%s", wanted, suggest.Hint(wanted, labels))
		}
	case len(labels) > 2:
		graph.Refuse("the model has %d classes (%s), but a binary classifier has two: "+
			"train it on two, or name the one whose probability you want with `class`", len(labels), abridge(labels))
	default:
		place = positiveClass(labels)
	}
	return place, labels[place]
}

var (
	negativeLabel = regexp.MustCompile(`(?i)^(0|no?|false|neg(ative)?|ok|good|normal|healthy|no[ _-].*)$`)
	positiveLabel = regexp.MustCompile(`(?i)^(-?[\d.]+|y(es)?|true|pos(itive)?)$`)
)

// positiveClass is the second of two, as in the frameworks. But they sort texts by the
// alphabet, which puts "ok" after "failure", so a text must show that it is meant.
func positiveClass(labels []string) int {
	if labels[0] == "1" && labels[1] == "0" {
		return 0
	}
	if !negativeLabel.MatchString(labels[0]) && !positiveLabel.MatchString(labels[1]) {
		graph.Refuse("the model's classes are %q and %q: name the one whose probability you want with `class`", labels[0], labels[1])
	}
	return 1
}

func abridge(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s, … %s", strings.Join(names[:most-1], ", "), names[len(names)-1])
	}
	return strings.Join(names, ", ")
}

// alwaysSumsTo tries a few inputs. It tells the shares of a whole, which add up to 1, from
// a margin and its opposite, which add up to 0, and from unrelated numbers.
func (m *Model) alwaysSumsTo(total float64) bool {
	const tolerance = 1e-4
	for _, scale := range []float32{0, 0.3, -1, 7, 100} {
		for i := range m.Row(0) {
			m.Row(0)[i] = scale * float32(1+i%3)
		}
		m.Run(1)
		values, _ := m.Result(0)
		sum := 0.0
		for _, v := range values {
			sum += float64(v)
		}
		if math.Abs(sum-total) > tolerance {
			return false
		}
	}
	return true
}

func softmax(logits []float32, class int) float64 {
	sum := 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit - logits[class]))
	}
	return 1 / sum
}
