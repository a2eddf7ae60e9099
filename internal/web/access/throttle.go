package access

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// freeGuesses cost no pause. After them it doubles from a second.
	freeGuesses  = 5
	longestPause = 5 * time.Minute
	// mostClients are told apart. Further ones share one record, so that changing addresses gains nothing.
	mostClients = 32
	forgetAfter = time.Hour
)

// TooSoon refuses an attempt that comes before the pause after a wrong one is over.
type TooSoon struct {
	Wait time.Duration
}

func (t TooSoon) Error() string {
	return fmt.Sprintf("too many wrong attempts; try again in %s", t.Wait)
}

type guesser struct {
	wrong int
	until time.Time
}

// throttle runs one attempt at a time, so that hashing never takes more than one core.
type throttle struct {
	mu      sync.Mutex
	clients map[string]guesser
}

func (t *throttle) attempt(client string, check func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.clients == nil {
		t.clients = map[string]guesser{}
	}
	for other, g := range t.clients {
		if time.Since(g.until) > forgetAfter {
			delete(t.clients, other)
		}
	}
	if _, known := t.clients[client]; !known && len(t.clients) >= mostClients {
		client = ""
	}
	g := t.clients[client]
	if wait := time.Until(g.until); wait > 0 {
		return TooSoon{Wait: wait.Truncate(time.Second) + time.Second}
	}
	err := check()
	if err == nil {
		delete(t.clients, client)
	} else if errors.Is(err, ErrWrong) {
		g.wrong, g.until = g.wrong+1, time.Now()
		if g.wrong >= freeGuesses {
			g.until = g.until.Add(min(time.Second<<min(g.wrong-freeGuesses, 20), longestPause))
		}
		t.clients[client] = g
	}
	return err
}
