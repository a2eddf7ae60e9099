package daemon

import (
	"context"
	"net/http"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"gateway/internal/appliance"
	"gateway/internal/web"
)

const reportEvery = 3 * time.Second

// showLife tells systemd that the gateway is up, and goes on telling its watchdog and the appliance, until stopped.
func (d *daemon) showLife() (stop func()) {
	notify(systemd.SdNotifyReady)
	ctx, stop := context.WithCancel(d.ctx)
	if timeout, _ := systemd.SdWatchdogEnabled(false); timeout > 0 {
		go d.whileAlive(ctx, timeout/4, func() { notify(systemd.SdNotifyWatchdog) })
	}
	if appliance.Present() {
		onTrial := true
		go d.whileAlive(ctx, reportEvery, func() {
			// A version whose page fails could not be updated again.
			if !onTrial || d.page.answers(ctx) {
				state, err := appliance.Ask(ctx, appliance.Request{Report: d.report()})
				onTrial = state.OnTrial || err != nil
			}
		})
	}
	return stop
}

func notify(state string) { _, _ = systemd.SdNotify(false, state) } // without systemd nobody listens

// whileAlive calls beat each time that the engine has shown progress. No restart would
// mend a sink that is down, a full buffer or a mistaken configuration, so those count as alive.
func (d *daemon) whileAlive(ctx context.Context, every time.Duration, beat func()) {
	for ticks := time.Tick(every); ; {
		if e, _ := d.Engine(); e == nil || e.Alive(ctx) == nil {
			beat()
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (d *daemon) report() *appliance.Report {
	report := &appliance.Report{SetupCode: d.page.server.Access.SetupCode()}
	if page := d.page.shown.Load(); page != nil {
		report.Listen, report.Certificate, report.PageProblem = string(page.listen), page.Fingerprint, page.problem
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.broken != nil {
		report.Problem = d.broken.Error()
	} else if d.engine != nil {
		report.Name = string(d.running.Name)
		for _, warning := range d.engine.Health().Warnings() {
			if warning.Code == "cannot listen" || warning.Part == "remote" && warning.Code == "settings" {
				report.Mistakes = append(report.Mistakes, warning.Text)
			}
		}
	}
	return report
}

func (p *page) answers(ctx context.Context) bool {
	page := p.shown.Load()
	return page != nil && web.Client{Address: page.Address, Token: p.server.Access.LocalToken()}.Do(ctx, http.MethodGet, "/api/update", nil, nil) == nil
}
