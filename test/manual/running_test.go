package manual

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"gateway/config"
	"gateway/internal/catalog"
	"gateway/internal/engine"
	"gateway/test/servers"
)

var (
	networkAddress = regexp.MustCompile(`\b([a-z.]+)://([^/\s"',}]+)`)
	listenAddress  = regexp.MustCompile(`(listen: "?)[\d.]*:\d+`)
	absolutePath   = regexp.MustCompile(`( |rtu://)/(dev|var|srv|etc|data)/`)
	onTheBoard     = regexp.MustCompile(`type: (gpio|i2c|spi)`)
	plainBroker    = regexp.MustCompile(`^tcp://.*:1883$`)
	influxServer   = regexp.MustCompile(`^http://.*:8086$`)
)

// Each configuration runs with the servers that it names moved to loopback, and its paths to a folder of
// its own. Plain brokers and InfluxDB are there, and must connect. Whatever else is missing must be a warning.
func TestConfigurationsRun(t *testing.T) {
	broker, database, nowhere := servers.StartMosquitto(t), servers.StartVictoriaMetrics(t), servers.FreeAddr(t)
	moved := func(address string) string {
		switch {
		case plainBroker.MatchString(address):
			return broker.URL
		case influxServer.MatchString(address):
			return database.URL
		}
		return networkAddress.ReplaceAllString(address, "${1}://"+nowhere)
	}
	for _, page := range Pages(t, root) {
		for _, block := range page.Blocks("yaml") {
			t.Run(block.Place, func(t *testing.T) {
				if onTheBoard.MatchString(block.Text) {
					t.Skip("it would use this machine's own pins and buses")
				}
				dir := standIns(t, page, block)
				text := networkAddress.ReplaceAllStringFunc(block.Text, moved)
				text = listenAddress.ReplaceAllString(text, "${1}"+servers.FreeAddr(t))
				text = absolutePath.ReplaceAllString(text, "${1}"+dir+"/")
				cfg, err := config.Parse(filepath.Join(dir, "gateway.yaml"), []byte(text), config.Options{Catalog: catalog.All})
				if err != nil || engine.Check(cfg) != nil {
					t.Skip("it is only a piece of a configuration")
				}
				present := regexp.MustCompile(regexp.QuoteMeta(broker.Addr) + "|" + regexp.QuoteMeta(database.URL))
				expectToRun(t, cfg, len(present.FindAllString(text, -1)))
			})
		}
	}
}

func expectToRun(t *testing.T, cfg *config.Config, connections int) {
	e, err := engine.Open(cfg, engine.Options{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- e.Run(ctx) }()
	defer func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	}()
	servers.Eventually(t, func() error {
		status, err := e.Status(ctx)
		parts := slices.Concat(status.Sources, status.Sinks)
		down := slices.DeleteFunc(slices.Clone(parts), func(c engine.Connection) bool { return c.Connected })
		if err == nil && (len(parts)-len(down) < connections || len(down) > len(status.Warnings)) {
			err = fmt.Errorf("%v are down, with the warnings %v", down, status.Warnings)
		}
		return err
	})
}
