package daemon

import (
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"syscall"

	"gateway/config"
	"gateway/internal/appliance"
	"gateway/internal/catalog"
	"gateway/internal/web"
	"gateway/internal/web/access"
)

// page keeps the web server at the address that the configuration asks for.
type page struct {
	daemon   *daemon
	server   *web.Server
	wanted   config.Web
	listener *web.Listener
	open     func(config.Web) (*web.Listener, error)
	// early says that the network has not given the box the wanted address yet.
	early bool
	// shown is the listener as other goroutines may see it.
	shown atomic.Pointer[shown]
}

type shown struct {
	listen config.Address
	// problem says why the page is not at listen, unless the network is to blame.
	problem string
	*web.Listener
}

func newPage(d *daemon, logs *web.Logs) *page {
	keeper, err := access.Open(d.DataDir)
	if err != nil {
		d.Log.Warn("the password and the tokens cannot be read, so they must be set again", "cause", err)
	}
	if appliance.Present() && keeper.SetupCode() != "" {
		if err := keeper.KeepSetupCode(); err != nil {
			d.Log.Warn("the set-up code will change at the next start", "cause", err)
		}
	}
	server := web.NewServer(web.Options{
		Engine: d.Engine, Store: d.store, Catalog: catalog.All, Access: keeper, Log: d.Log, Logs: logs, DataDir: d.DataDir,
	})
	return &page{daemon: d, server: server, open: server.Listen}
}

// listen serves the page. Collecting data matters more, so a failure is only a warning.
func (p *page) listen(settings config.Web) {
	if reflect.DeepEqual(settings, p.wanted) {
		return
	}
	d := p.daemon
	p.close()
	p.wanted = settings
	d.health().Clear("cannot listen")
	listener, err := p.open(settings)
	problem := ""
	if p.early = errors.Is(err, syscall.EADDRNOTAVAIL); err != nil {
		if !p.early {
			problem = err.Error()
		}
		d.health().Warn("cannot listen", "%v; change web.listen. Meanwhile `gateway status --data %s` works", err, d.DataDir)
		if listener, err = p.server.Listen(config.Web{Listen: "127.0.0.1:0"}); err != nil {
			return
		}
	}
	p.show(listener, problem)
}

// retry moves the page to its address, if the box has that by now.
func (p *page) retry() {
	if !p.early {
		return
	}
	if listener, err := p.open(p.wanted); err == nil {
		p.close()
		p.early = false
		p.daemon.health().Clear("cannot listen")
		p.show(listener, "")
	}
}

func (p *page) show(listener *web.Listener, problem string) {
	d := p.daemon
	p.listener = listener
	p.shown.Store(&shown{p.wanted.Listen, problem, listener})
	if err := advertise(d.DataDir, web.Client{Address: listener.Address, Token: p.server.Access.LocalToken()}); err != nil {
		d.Log.Warn("`gateway status` will not find this gateway", "cause", err)
	}
	state := "running"
	if _, broken := d.Engine(); broken != nil {
		state = "serving only the page"
	}
	d.Log.Info(state, "config", d.ConfigPath, "data", d.DataDir, "listen", listener.Address, "page", listener.URL)
}

// greet tells the person at the console how to get in.
func (p *page) greet() {
	switch code := p.server.Access.SetupCode(); {
	case p.listener == nil:
	case p.daemon.Invite != nil:
		p.daemon.Invite(p.listener.URL + "/login#key=" + p.server.Access.Invite())
	case code != "":
		fmt.Fprintf(p.daemon.Console, "The page has no password yet. To set one, open %s/login#code=%s (the set-up code is %[2]s).\n", p.listener.URL, code)
	}
}

func (p *page) close() {
	if p.listener != nil {
		p.listener.Close()
		withdraw(p.daemon.DataDir)
		p.listener = nil
	}
}
