package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"gateway/internal/spec"
	"gateway/ml"
)

func modelCommand() *cobra.Command {
	var options ml.Options
	cmd := &cobra.Command{
		Use:   "model FILE",
		Short: "Show a model's inputs, layers and time for one prediction",
		Long:  "Loads a .keras, .h5 or .onnx file as the `model` step does, and times it on this machine.\nThe flags are the step's settings of the same names.",
		Example: `  gateway model failure.keras
  gateway model vibration.onnx --events 64`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := spec.ReadFile(args[0])
			if err != nil {
				return err
			}
			description, err := ml.Describe(file, options)
			if err != nil {
				return err
			}
			return describeModel(cmd.OutOrStdout(), description)
		},
	}
	cmd.Flags().IntVar(&options.Events, "events", 0, "the `LENGTH` of a sequence, for a model that takes any")
	cmd.Flags().StringVar(&options.Output, "output", "", "the `NAME` of the output to read, for a model with several")
	cmd.Flags().StringVar(&options.Class, "class", "", "the `LABEL` of the class whose probability is wanted")
	return cmd
}

func describeModel(out io.Writer, d ml.Description) error {
	m := d.Model
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Format\t%s\nTakes\t%s\nGives\t%s\n", printable(d.Format), printable(d.Takes), printable(d.Gives))
	fmt.Fprintf(w, "Time\t%v for one prediction", timePrediction(m, 1))
	if m.Batch() > 1 {
		fmt.Fprintf(w, ", %v each in batches of %d", timePrediction(m, m.Batch()), m.Batch())
	}
	fmt.Fprint(w, "\n\nINPUT\tTYPE\tSHAPE\n")
	for _, in := range m.Inputs {
		fmt.Fprintf(w, "%s\t%v\t%s\n", printable(in.Name), in.Type, spellShape(in.Shape))
	}
	fmt.Fprint(w, "\nLAYER\tKIND\tSHAPE\n")
	for _, layer := range m.Layers {
		fmt.Fprintf(w, "%s\t%s\t%s\n", printable(layer.Name), printable(layer.Kind), spellShape(layer.Shape))
	}
	return w.Flush()
}

// spellShape leaves out the leading ones, of which the first is the batch.
func spellShape(shape []int) string {
	first := slices.IndexFunc(shape, func(dim int) bool { return dim != 1 })
	if first < 0 {
		return "1"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(shape[first:]), "[]"), " ", " × ")
}

// timePrediction returns the time for each event of a batch, in the best of some rounds.
func timePrediction(m *ml.Model, batch int) time.Duration {
	const rounds, roundLength = 5, 10 * time.Millisecond
	for event := range batch {
		for i := range m.Row(event) {
			m.Row(event)[i] = float32(rand.NormFloat64())
		}
	}
	var times []time.Duration
	for runs := 1; len(times) < rounds; {
		start := time.Now()
		for range runs {
			m.Run(batch)
		}
		if elapsed := time.Since(start); elapsed < roundLength {
			runs *= 2
		} else {
			times = append(times, elapsed/time.Duration(runs*batch))
		}
	}
	best, unit := slices.Min(times), time.Nanosecond
	for best >= 1000*unit {
		unit *= 10
	}
	return best.Round(unit)
}
