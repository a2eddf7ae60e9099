package demo

import (
	"net"
	"net/http"
	"time"

	"gateway/aas"
	"gateway/internal/event"
)

// twins is the AAS server, with a shell for the line and one for each press.
type twins struct {
	*aas.Server
	http *http.Server
	url  string
}

func conditionOf(press string) string { return "urn:demo:" + press + ":condition" }

func startTwins() (*twins, error) {
	shells := []*aas.Shell{{ID: "urn:demo:line", IDShort: "Line", Submodels: []*aas.Submodel{{
		ID: "urn:demo:line:cooling", IDShort: "Cooling", Elements: []aas.Element{
			aas.Collection("Inlet", aas.Property("MassFlow", aas.Double, ""), aas.Property("Medium", aas.String, "water")),
		},
	}}}}
	for _, press := range presses {
		shells = append(shells, &aas.Shell{ID: "urn:demo:" + press, IDShort: press, Submodels: []*aas.Submodel{{
			ID: conditionOf(press), IDShort: "Condition", Elements: []aas.Element{
				aas.Property("FailureRisk", aas.Double, "0"), aas.Property("Overheating", aas.Boolean, "false"),
			},
		}}})
	}
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	t := &twins{Server: aas.NewServer(shells...), url: "http://" + listener.Addr().String()}
	t.http = &http.Server{Handler: t.Server, ReadTimeout: 10 * time.Second}
	go t.http.Serve(listener) //nolint:errcheck // it ends only by Close
	return t, nil
}

func (t *twins) setFlow(flow float64) {
	_ = t.Set("Cooling", "Inlet.MassFlow", event.Float(flow)) // the element is there, and takes any number
}

// condition returns what the gateway has written to a press's twin.
func (t *twins) condition(press string) (risk float64, overheating bool) {
	risk, _ = t.Get(conditionOf(press), "FailureRisk").Number()
	return risk, t.Get(conditionOf(press), "Overheating").True()
}
