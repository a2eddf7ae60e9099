// Package daemon puts the running gateway together: the engine, the store of
// its configuration, and the page.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"gateway/config"
	"gateway/internal/appliance"
	"gateway/internal/catalog"
	"gateway/internal/engine"
	"gateway/internal/health"
	"gateway/internal/web"
)

// retryEvery is how often a file that cannot run is read again while nothing runs, and a missing address is tried again.
const retryEvery = 2 * time.Second

// Options say what to run.
type Options struct {
	ConfigPath, DataDir string
	// Version is the program's, as the fleet is told.
	Version string
	// MayBeMissing makes a file that does not exist an empty configuration, as on a new box.
	MayBeMissing bool
	// Listen, if set, is the page's address unless the configuration gives one.
	Listen string
	Log    *slog.Logger
	// Console takes what is meant for the person who starts the gateway: the file's mistakes, and the set-up code.
	Console io.Writer
	// Invite, if set, gets a link that opens the page logged in, in place of the set-up code.
	Invite func(link string)
	// Reload makes the daemon read its configuration again.
	Reload <-chan os.Signal
}

type daemon struct {
	Options
	ctx   context.Context
	store *config.Store
	page  *page
	// applied says that running has changed, and stopped that the engine has ended.
	applied chan struct{}
	stopped chan error

	mu sync.Mutex
	// engine is nil until a configuration could run. Until then, broken says why.
	engine  *engine.Engine
	running *config.Config
	broken  error
}

// Run runs the gateway until ctx ends. If the file holds mistakes, only the page runs, until they are mended.
func Run(ctx context.Context, options Options) error {
	logs := &web.Logs{}
	options.Log = slog.New(slog.NewMultiHandler(options.Log.Handler(), logs.Handler()))
	if options.Console == nil {
		options.Console = io.Discard
	}
	if _, err := config.ReadText(options.ConfigPath); err != nil && !options.MayBeMissing {
		return err
	}
	release, err := claim(options)
	if err != nil {
		return err
	}
	defer release()
	d := &daemon{Options: options, ctx: ctx, applied: make(chan struct{}, 1), stopped: make(chan error, 1)}
	d.store, err = config.OpenStore(config.StoreOptions{
		Path: options.ConfigPath, HistoryDir: filepath.Join(options.DataDir, "history"), MayBeMissing: options.MayBeMissing,
		Catalog: catalog.All, Check: check, Apply: d.apply,
	})
	if err != nil {
		return err
	}
	fleet := d.openAgent()
	if err := d.tryToStart(); err != nil {
		return err
	}
	defer d.runAgent(fleet)()
	d.page = newPage(d, logs)
	defer d.page.close()
	d.page.listen(d.webSettings())
	d.page.greet()
	defer d.showLife()()
	return d.serve()
}

func check(cfg *config.Config) error {
	if err := engine.Check(cfg); err != nil {
		return err
	}
	return web.CheckCertificate(cfg.Web)
}

func (d *daemon) serve() error {
	for {
		var retry, listen <-chan time.Time
		var ended <-chan struct{}
		_, broken := d.Engine()
		if broken != nil {
			retry, ended = time.After(retryEvery), d.ctx.Done()
		}
		if d.page.early {
			listen = time.After(retryEvery)
		}
		select {
		case <-listen:
			d.page.retry()
		case <-d.Reload:
			d.reload()
		case <-retry:
			d.reload()
		case <-d.applied:
			d.page.listen(d.webSettings())
		case err := <-d.stopped:
			d.Log.Info("stopped")
			return err
		case <-ended:
			if _, broken := d.Engine(); broken != nil {
				return errors.New("stopped, and nothing was collected")
			}
		}
	}
}

// Engine returns the running engine, or why nothing runs.
func (d *daemon) Engine() (*engine.Engine, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.engine, d.broken
}

// health is the daemon's own place among the warnings. While nothing runs, it discards them.
func (d *daemon) health() health.Reporter {
	if e, _ := d.Engine(); e != nil {
		return e.Health().Part("gateway")
	}
	return health.Reporter{}
}

// apply is called by the store, for one configuration at a time. The engine opens only with
// one that is right, since any other would make it forget what the steps hold.
func (d *daemon) apply(ctx context.Context, cfg *config.Config) (err error) {
	e, _ := d.Engine()
	if e != nil {
		err = e.Apply(ctx, cfg)
	} else if e, err = engine.Open(cfg, engine.Options{DataDir: d.DataDir, Log: d.Log, Format: appliance.FormatLimit()}); err == nil {
		go func() { d.stopped <- e.Run(d.ctx) }()
	}
	if err != nil {
		return err
	}
	d.mu.Lock()
	if d.broken != nil {
		d.Log.Info("running, now that the configuration is mended")
	}
	d.engine, d.running, d.broken = e, cfg, nil
	d.mu.Unlock()
	d.health().Clear("not reloaded")
	select {
	case d.applied <- struct{}{}:
	default:
	}
	return nil
}

// tryToStart returns the errors that no change to the file can mend.
func (d *daemon) tryToStart() error {
	_, err := d.store.Reload(d.ctx)
	if _, mistaken := errors.AsType[*config.Error](err); !mistaken {
		return err
	}
	d.mu.Lock()
	news := d.engine == nil && (d.broken == nil || d.broken.Error() != err.Error())
	if news {
		d.broken = err
	}
	d.mu.Unlock()
	if news {
		fmt.Fprintln(d.Console, err)
		d.Log.Error("NOTHING IS BEING COLLECTED, because " + d.ConfigPath + " holds mistakes. Mend it in an editor or on the page, and the gateway starts by itself")
	}
	return nil
}

func (d *daemon) reload() {
	if e, _ := d.Engine(); e == nil {
		if err := d.tryToStart(); err != nil {
			d.Log.Error("cannot start: " + err.Error())
		}
	} else if _, err := d.store.Reload(d.ctx); err != nil {
		d.health().Warn("not reloaded", "the configuration on disk was refused, and the earlier one runs on: %v", err)
	} else {
		d.Log.Info("reloaded " + d.ConfigPath)
	}
}

// webSettings are those that run. While none do, they come from the file as far
// as it can be read, or else from the last version that ran.
func (d *daemon) webSettings() config.Web {
	d.mu.Lock()
	running := d.running
	d.mu.Unlock()
	if running != nil {
		return d.webOf(running)
	}
	file, _ := d.store.Read()
	for _, text := range [][]byte{file, d.store.Latest()} {
		if cfg, err := d.store.Parse(text); err == nil && cfg.Web.Listen != "" {
			return d.webOf(cfg)
		}
	}
	defaults, _ := d.store.Parse(nil)
	return d.webOf(defaults)
}

func (d *daemon) webOf(cfg *config.Config) config.Web {
	settings := cfg.Web
	if d.Listen != "" && !cfg.SetsListen {
		settings.Listen = config.Address(d.Listen)
	}
	if appliance.Present() {
		// The box takes this name only once it has been told.
		settings.Hosts = append(slices.Clip(settings.Hosts), appliance.Hostname(string(cfg.Name))+".local")
	}
	return settings
}
