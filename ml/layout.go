package ml

import "gateway/ml/graph"

// layout says where in a model's row the values of events go.
type layout struct {
	// columns has an entry for each value that one event brings.
	columns []column
	// steps is the length of the longest sequence, or 1.
	steps int
	// text tells for each place in the row whether it takes a text.
	text []bool
}

// column is the places of one feature, oldest step first.
type column struct{ first, stride, steps int }

func newLayout(inputs []graph.Input, channelsFirst bool) layout {
	l := layout{steps: 1}
	for _, in := range inputs {
		size, first, steps := graph.Size(in.Shape), len(l.text), 1
		if len(in.Shape) > 1 {
			if steps = in.Shape[0]; channelsFirst {
				steps = in.Shape[len(in.Shape)-1]
			}
		}
		features := size / steps
		for feature := range features {
			if channelsFirst {
				l.columns = append(l.columns, column{first + feature*steps, 1, steps})
			} else {
				l.columns = append(l.columns, column{first + feature, features, steps})
			}
		}
		for range size {
			l.text = append(l.text, in.Type == graph.Text)
		}
		l.steps = max(l.steps, steps)
	}
	return l
}

// width returns the number of places in a row.
func (l *layout) width() int { return len(l.text) }

// spread fills a row from the latest events, which lie one after the other in history.
func (l *layout) spread(row, history []float32) {
	for i, c := range l.columns {
		from := (l.steps-c.steps)*len(l.columns) + i
		for step := range c.steps {
			row[c.first+step*c.stride] = history[from+step*len(l.columns)]
		}
	}
}
