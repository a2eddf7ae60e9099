package demo

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"
)

const (
	beatsPerRow = 4
	barWidth    = 10
)

// narrator shows the first overheating row by row, and after that only the
// changes, so that the link to the page stays on the screen.
type narrator struct {
	out   io.Writer
	plant *plant
	link  string
	hot   bool
	// cooled says that the press has overheated and recovered, and finished that the table has ended.
	cooled, finished bool
}

func (n *narrator) introduce(configPath string) {
	fmt.Fprintf(n.out, `The gateway is running on a simulated line of three presses. Ctrl-C stops it.

  MQTT     %-27s  each press's temperature
  OPC UA   %-27s  the hydraulic pressure
  AAS      %-27s  the coolant's flow, and a twin of each press
  Config   %s
  Page     %s

Watch %s. A trend fires after 4 readings above 75 °C, a Keras model gives
the risk of failure, and both are written to the press's twin.

       MQTT  OPC UA    AAS                          AAS twin
   s     °C     bar   kg/s  trend  model's risk     FailureRisk  Overheating
`, n.plant.broker.url, n.plant.plc.url, n.plant.twins.url, configPath, n.link, troubled)
}

// follow is called at each beat, with the gateway's latest result.
func (n *narrator) follow(beats int, r result) {
	elapsed, changed := (time.Duration(beats) * beat).Seconds(), r.Hot != n.hot
	n.hot, n.cooled = r.Hot, n.cooled || changed && !r.Hot
	switch {
	case n.finished && changed && r.Hot:
		fmt.Fprintf(n.out, "%4.0f s  %s is overheating again, at %.1f °C\n", elapsed, troubled, r.Temperature)
	case n.finished && changed:
		fmt.Fprintf(n.out, "%4.0f s  %s has cooled down\n", elapsed, troubled)
	case !n.finished && (changed || beats%beatsPerRow == 0):
		n.row(elapsed, r, changed)
	}
}

func (n *narrator) row(elapsed float64, r result, changed bool) {
	trend := "-"
	if r.Hot {
		trend = "HOT"
	}
	filled := int(math.Round(min(max(*r.Risk, 0), 1) * barWidth))
	risk, overheating := n.plant.twins.condition(troubled)
	fmt.Fprintf(n.out, "%4.1f  %5.1f  %6.1f  %5.2f  %-5s  %.2f %s%s  %11.2f  %t\n", elapsed, r.Temperature, r.Pressure, r.MassFlow,
		trend, *r.Risk, strings.Repeat("█", filled), strings.Repeat("·", barWidth-filled), risk, overheating)
	if n.finished = n.cooled && !changed && !overheating; n.finished {
		fmt.Fprintf(n.out, `
%s has cooled down, and will overheat every %.0f seconds. Meanwhile, try:

  %s
  %s status
  %[4]s browse %[5]s
  %[4]s browse %[6]s/shells/%[1]s

`, troubled, cycle.Seconds(), n.link, command(), n.plant.plc.url, n.plant.twins.url)
	}
}

// command is how this program was called, since a newcomer has not installed it yet.
func command() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/gateway"
	}
	return os.Args[0]
}
