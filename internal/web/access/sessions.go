package access

import (
	"crypto/rand"
	"maps"
	"slices"
	"time"
)

const (
	// idleLimit ends a session that is not used. An open page keeps using its own.
	idleLimit    = 12 * time.Hour
	mostSessions = 100
)

// sessions holds when each was last used, by its digest.
type sessions map[string]time.Time

// StartSession returns the secret of a new session, which lasts at most until the daemon stops.
func (k *Keeper) StartSession() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.sessions) >= mostSessions {
		delete(k.sessions, slices.MinFunc(slices.Collect(maps.Keys(k.sessions)), func(a, b string) int {
			return k.sessions[a].Compare(k.sessions[b])
		}))
	}
	session := rand.Text()
	k.sessions[digest(session)] = time.Now()
	return session
}

// InSession reports whether a session is going on, and prolongs it.
func (k *Keeper) InSession(session string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	id := digest(session)
	used, found := k.sessions[id]
	if !found || time.Since(used) > idleLimit {
		return false
	}
	k.sessions[id] = time.Now()
	return true
}

// EndSession logs a browser out.
func (k *Keeper) EndSession(session string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.sessions, digest(session))
}
