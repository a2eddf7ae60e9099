package main

import (
	"cmp"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"gateway/config"
	"gateway/internal/catalog"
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

// client goes by the flags. Without any it tries where an installed gateway is, and then the default address.
func (f *finder) client() (web.Client, error) {
	address, err := daemon.AddressIn(cmp.Or(f.data, defaultData))
	if f.data != "" || f.config == "" && err == nil {
		return web.Client{Address: address}, err
	}
	cfg, err := config.Load(cmp.Or(f.config, defaultConfig), config.Options{Catalog: catalog.All, Offline: true})
	if err != nil && f.config == "" {
		cfg, err = config.Parse("", nil, config.Options{})
	}
	if err != nil {
		return web.Client{}, err
	}
	return web.Client{Address: string(cfg.Web.Listen)}, nil
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
