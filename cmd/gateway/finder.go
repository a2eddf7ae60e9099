package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"gateway/config"
	"gateway/internal/daemon"
	"gateway/internal/web"
)

// finder is the flags by which a command finds the running daemon.
type finder struct {
	config, data string
}

func (f *finder) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.data, "data", "", "ask the gateway that runs on this `DIR` (default "+defaultData+")")
	cmd.Flags().StringVarP(&f.config, "config", "c", "", "ask the gateway that runs this `FILE`")
}

// client goes by the flags. Without any it takes the installed gateway, or else the one that the user runs.
func (f *finder) client() (web.Client, error) {
	client, err := daemon.ClientOf(cmp.Or(f.data, defaultData))
	if f.data != "" || f.config == "" && err == nil {
		return client, err
	}
	var folders []string
	for _, instance := range daemon.Instances() {
		if f.config == "" || sameFile(f.config, instance.ConfigPath) {
			folders = append(folders, instance.DataDir)
		}
	}
	switch {
	case len(folders) == 1:
		return daemon.ClientOf(folders[0])
	case len(folders) > 1:
		return atDefaultAddress(folders)
	case f.config == "" || sameFile(f.config, defaultConfig):
		return client, err
	}
	return web.Client{}, fmt.Errorf("no gateway of this user is running %s; if another user's is, name its folder with --data", f.config)
}

// atDefaultAddress chooses among several daemons.
func atDefaultAddress(folders []string) (web.Client, error) {
	defaults, err := config.Parse("", nil, config.Options{})
	if err != nil {
		return web.Client{}, err
	}
	for _, folder := range folders {
		if client, err := daemon.ClientOf(folder); err == nil && client.Address == string(defaults.Web.Listen) {
			return client, nil
		}
	}
	return web.Client{}, fmt.Errorf("several gateways are running; choose one with --data %s", strings.Join(folders, " or --data "))
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
