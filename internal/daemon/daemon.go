// Package daemon puts the running gateway together: the engine, its HTTP API, and reloading.
package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gateway/config"
	"gateway/internal/catalog"
	"gateway/internal/engine"
	"gateway/internal/health"
	"gateway/internal/web"
)

// addressFile, in the data folder, tells `gateway status` where the daemon listens.
const addressFile = "address"

// Options say what to run.
type Options struct {
	ConfigPath, DataDir string
	Log                 *slog.Logger
	// Reload makes the daemon read its configuration again.
	Reload <-chan os.Signal
}

// Run runs the gateway until ctx ends.
func Run(ctx context.Context, options Options) error {
	cfg, err := load(options.ConfigPath)
	if err != nil {
		return err
	}
	e, err := engine.Open(cfg, engine.Options{DataDir: options.DataDir, Log: options.Log})
	if err != nil {
		return err
	}
	d := daemon{Options: options, engine: e, health: e.Health().Part("gateway")}
	d.listen(string(cfg.Web.Listen))
	defer d.stopListening()
	stopped := make(chan error)
	go func() { stopped <- e.Run(ctx) }()
	for {
		select {
		case <-options.Reload:
			d.reload(ctx)
		case err := <-stopped:
			d.Log.Info("stopped")
			return err
		}
	}
}

func load(path string) (*config.Config, error) {
	return config.Load(path, config.Options{Catalog: catalog.All})
}

type daemon struct {
	Options
	engine *engine.Engine
	health health.Reporter
	// wanted is the address of the `listen` setting.
	wanted string
	server *http.Server
}

func (d *daemon) reload(ctx context.Context) {
	cfg, err := load(d.ConfigPath)
	if err == nil {
		err = d.engine.Apply(ctx, cfg)
	}
	if err != nil {
		d.health.Warn("not reloaded", "the configuration on disk was refused, and the earlier one runs on: %v", err)
		return
	}
	d.health.Clear("not reloaded")
	d.Log.Info("reloaded " + d.ConfigPath)
	if string(cfg.Web.Listen) != d.wanted {
		d.stopListening()
		d.listen(string(cfg.Web.Listen))
	}
}

// listen serves the API. Collecting data matters more, so a failure is only a warning.
func (d *daemon) listen(address string) {
	d.wanted = address
	d.health.Clear("cannot listen")
	listener, err := net.Listen("tcp", address)
	if err != nil {
		d.health.Warn("cannot listen", "%v; change web.listen. Meanwhile `gateway status --data %s` works", err, d.DataDir)
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return
		}
	}
	server := &http.Server{Handler: web.Handler(d.engine), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	d.server = server
	go server.Serve(listener) //nolint:errcheck // it returns only once it is closed
	d.Log.Info("running", "config", d.ConfigPath, "data", d.DataDir, "listen", listener.Addr())
	if err := os.WriteFile(filepath.Join(d.DataDir, addressFile), []byte(listener.Addr().String()), 0o600); err != nil {
		d.Log.Warn("`gateway status` will need -c to find this gateway", "cause", err)
	}
}

func (d *daemon) stopListening() {
	if d.server != nil {
		d.server.Close()
		os.Remove(filepath.Join(d.DataDir, addressFile))
	}
}

// AddressIn returns where the daemon that runs on a data folder listens.
func AddressIn(dataDir string) (string, error) {
	address, err := os.ReadFile(filepath.Join(dataDir, addressFile))
	if os.IsNotExist(err) {
		return "", fmt.Errorf("no gateway is running on %s", dataDir)
	}
	return strings.TrimSpace(string(address)), err
}
