// Command box is all of the appliance that runs as root. It talks to no network.
//
//	box boot      as the first process: mounts the data, takes in the card's files, and starts systemd
//	box serve     installs updates, judges their trial, and writes the status
//	box ended     tells `box serve` how the gateway ended
//	box password  as the gateway's user: sets the page's password from standard input
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"gateway/internal/appliance"
	"gateway/internal/web/access"
)

// Where things are on a running box. The data partition is /var.
const (
	self        = "/usr/lib/gateway/box"
	releasePath = "/usr/lib/gateway/release.json"
	configDir   = "/etc/gateway"
	dataDir     = "/var/lib/gateway"
	// storedConfigDir is mounted on configDir.
	storedConfigDir = "/var/lib/gateway-config"
	ownDir          = "/var/lib/gateway-box"
	hostnamePath    = ownDir + "/hostname"
	runDir          = "/run/gateway-box"
	cardDir         = runDir + "/card"
	mistakesPath    = runDir + "/mistakes"
)

// gatewayID is the daemon's user and group. It is the same in every release, since it owns the data.
const gatewayID = 900

func main() {
	commands := map[string]func() error{"boot": boot, "serve": serve, "ended": ended, "password": password}
	command := commands[strings.Join(os.Args[1:min(2, len(os.Args))], "")]
	if command == nil {
		fmt.Fprintln(os.Stderr, "this program is run by the appliance itself")
		os.Exit(2)
	}
	if err := command(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func ended() error {
	result := os.Getenv("SERVICE_RESULT")
	if result == "success" {
		return nil
	}
	_, err := appliance.Ask(context.Background(), appliance.Request{Crash: result + " " + os.Getenv("EXIT_STATUS")})
	return err
}

func password() error {
	text, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	keeper, _ := access.Open(dataDir) // a damaged file is replaced
	return keeper.SetPassword(string(text))
}
