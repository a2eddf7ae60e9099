package servers

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"

	"gateway/internal/engine"
	"gateway/internal/ledger"
)

// Ask runs a command of the built binary, such as `status`, against the daemon.
func (g *Gateway) Ask(args ...string) (string, error) {
	var problem strings.Builder
	cmd := exec.Command(GatewayBinary(g.t), append(args, "--data", g.DataDir)...)
	cmd.Stderr = &problem
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("gateway %s: %w: %s", args[0], err, problem.String())
	}
	return string(output), err
}

// Await returns the daemon's status, once check has nothing against it. The numbers of every status must add up.
func (g *Gateway) Await(check func(engine.Status) error) (status engine.Status) {
	g.t.Helper()
	Eventually(g.t, func() error {
		status = engine.Status{}
		output, err := g.Ask("status", "--json")
		if err == nil {
			err = json.Unmarshal([]byte(output), &status)
		}
		if err == nil {
			must(g.t, status.Balance())
			err = check(status)
		}
		return err
	})
	return status
}

// Rejects returns what `gateway rejects` lists.
func (g *Gateway) Rejects() (rejects []ledger.Reject) {
	g.t.Helper()
	output, err := g.Ask("rejects", "--json")
	must(g.t, err)
	must(g.t, json.Unmarshal([]byte(output), &rejects))
	return rejects
}
