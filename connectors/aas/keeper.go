package aas

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"gateway/aas"
	"gateway/connectors"
	"gateway/internal/durable"
	"gateway/internal/health"
)

// keepEvery is the least time between two writes of the served shell, which wear the flash.
const keepEvery = time.Minute

// keeper stores the served shell, so that a restart does not empty it until the next results come.
type keeper struct {
	// path is empty where nothing is stored.
	path   string
	health health.Reporter
	mirror *mirror
	twins  *aas.Server

	mu       sync.Mutex
	restored bool
	written  time.Time
	// pending is set while there is a change to write.
	pending *time.Timer
}

type kept struct {
	Shell string
	Views []*view
}

func newKeeper(env connectors.Env, m *mirror, twins *aas.Server) *keeper {
	k := &keeper{health: env.Health, mirror: m, twins: twins}
	if env.DataDir != "" {
		k.path = filepath.Join(env.DataDir, "aas-"+env.Name+".json")
	}
	return k
}

func (k *keeper) restore() {
	if k.restored || k.path == "" {
		return
	}
	k.restored = true
	var stored kept
	err := durable.ReadJSON(k.path, &stored)
	for _, v := range stored.Views {
		switch {
		case err != nil || stored.Shell != k.mirror.shell.ID:
		case v == nil || v.Submodel == nil || len(v.Fields) != len(v.Elements):
			err = errors.New(k.path + " is damaged")
		default:
			k.mirror.add(v)
		}
	}
	if err != nil {
		k.health.Warn("not kept", "the results from before the start are not served: %v", err)
	}
}

func (k *keeper) changed() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.pending == nil && k.path != "" {
		k.pending = time.AfterFunc(keepEvery-min(time.Since(k.written), keepEvery), k.flush)
	}
}

func (k *keeper) flush() {
	defer connectors.Contain(k.warnNotKept)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.pending == nil {
		return
	}
	k.pending.Stop()
	k.pending, k.written = nil, time.Now()
	var content []byte
	k.twins.Update(func() {
		stored := kept{Shell: k.mirror.shell.ID}
		for _, submodel := range k.mirror.shell.Submodels {
			stored.Views = append(stored.Views, k.mirror.views[submodel.ID])
		}
		content, _ = json.Marshal(stored) // it holds only texts and whole numbers
	})
	if err := durable.WriteFile(k.path, content); err != nil {
		k.warnNotKept(err)
	} else {
		k.health.Clear("not kept")
	}
}

func (k *keeper) warnNotKept(cause error) {
	k.health.Warn("not kept", "the served results will not outlast a restart: %v", cause)
}
