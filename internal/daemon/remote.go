package daemon

import (
	"context"

	"gateway/internal/appliance"
	"gateway/internal/catalog"
	"gateway/internal/remote/agent"
)

func (d *daemon) openAgent() *agent.Agent {
	return agent.Open(d.ctx, agent.Options{
		Store: d.store, Engine: d.Engine, Catalog: catalog.All, DataDir: d.DataDir, Version: d.Version, Log: d.Log,
		Install: appliance.InstallFrom, System: appliance.Current,
	})
}

// runAgent takes remote orders until stop is called.
func (d *daemon) runAgent(a *agent.Agent) (stop func()) {
	ctx, cancel := context.WithCancel(d.ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		a.Run(ctx)
	}()
	return func() { cancel(); <-stopped }
}
