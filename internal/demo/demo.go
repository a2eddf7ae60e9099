// Package demo runs the real daemon on a simulated press line, whose MQTT
// broker, OPC UA server and AAS server listen on loopback.
package demo

import (
	"context"
	_ "embed" // for the configuration and the model
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gateway/internal/daemon"
)

var (
	//go:embed gateway.yaml
	configuration string
	//go:embed failure.h5
	model []byte
)

// Run tells on out what happens, until ctx ends. It leaves no file behind.
func Run(ctx context.Context, out io.Writer, log *slog.Logger) error {
	dir, err := os.MkdirTemp("", "gateway-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	p, err := startPlant()
	if err != nil {
		return err
	}
	defer p.close()

	links := make(chan string, 1)
	options := daemon.Options{
		ConfigPath: filepath.Join(dir, "gateway.yaml"), DataDir: filepath.Join(dir, "data"),
		Log: log, Console: out, Invite: func(link string) { links <- link },
	}
	text := strings.NewReplacer("BROKER", p.broker.url, "PLC", p.plc.url, "TWINS", p.twins.url).Replace(configuration)
	if err := errors.Join(
		os.WriteFile(options.ConfigPath, []byte(text), 0o600),
		os.WriteFile(filepath.Join(dir, "failure.h5"), model, 0o600),
	); err != nil {
		return err
	}
	stopped := make(chan error, 1)
	go func() { stopped <- daemon.Run(ctx, options) }()

	teller := &narrator{out: out, plant: p}
	select {
	case teller.link = <-links:
		teller.introduce(options.ConfigPath)
	case err := <-stopped:
		return err
	}
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for beats := 0; ; {
		select {
		case err := <-stopped:
			return err
		case <-ticker.C:
		}
		// The trouble waits until the gateway has read all three sources, however slow the box.
		if latest := p.broker.latest.Load(); latest != nil {
			teller.follow(beats, *latest)
			beats++
		}
		p.advance(time.Duration(beats) * beat)
	}
}
