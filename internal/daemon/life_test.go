package daemon

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"gateway/config"
	"gateway/internal/engine"
)

// An engine that is open but does not run is as one that hangs.
func TestTheWatchdogIsFedOnlyWhileTheEngineComesRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, err := config.Parse("", nil, config.Options{})
		if err != nil {
			t.Fatal(err)
		}
		e, err := engine.Open(cfg, engine.Options{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		beats := make(chan struct{}, 100)
		go (&daemon{engine: e}).whileAlive(ctx, time.Second, func() { beats <- struct{}{} })
		if time.Sleep(10 * time.Second); len(beats) > 0 {
			t.Errorf("%d beats while the engine hangs", len(beats))
		}
		go e.Run(ctx) //nolint:errcheck // only the beats matter
		if time.Sleep(10 * time.Second); len(beats) < 9 {
			t.Errorf("%d beats while the engine runs", len(beats))
		}
	})
}
