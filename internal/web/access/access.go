// Package access decides who may use the page and the API: it keeps the
// password, the API tokens and the browsers' sessions, and slows guessing.
package access

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"path/filepath"
	"sync"

	"gateway/internal/durable"
)

// Refusal is an error that the person asking can mend.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Keeper is the access rules of one data folder. It is safe for concurrent use.
type Keeper struct {
	path string
	// localToken, setupCode and invitation last until the daemon stops.
	localToken string
	guesses    throttle

	mu                    sync.Mutex
	stored                stored
	setupCode, invitation string
	sessions              sessions
}

// stored is what is on disk. It holds only hashes, but for a set-up code that is kept.
type stored struct {
	Password  *passwordHash `json:"password,omitempty"`
	Tokens    []storedToken `json:"tokens"`
	SetupCode string        `json:"setup_code,omitempty"`
}

// Open reads a data folder's rules. After an error the Keeper still works, with no password and no tokens.
func Open(dataDir string) (*Keeper, error) {
	k := &Keeper{path: filepath.Join(dataDir, "access.json"), localToken: rand.Text(), sessions: sessions{}}
	err := durable.ReadJSON(k.path, &k.stored)
	if err != nil {
		k.stored = stored{}
	}
	if k.stored.Password == nil {
		k.setupCode = cmp.Or(k.stored.SetupCode, newSetupCode())
	}
	return k, err
}

// LocalToken is for commands on the same box.
func (k *Keeper) LocalToken() string { return k.localToken }

// Invite returns a key that logs a browser in without a password.
func (k *Keeper) Invite() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.invitation == "" {
		k.invitation = rand.Text()
	}
	return k.invitation
}

// Credentials are what a browser logs in with: a password, a set-up code with the first password, or an invitation.
type Credentials struct {
	Password string `json:"password"`
	Code     string `json:"code"`
	Key      string `json:"key"`
}

// ErrWrong answers credentials that do not fit.
var ErrWrong = errors.New("wrong credentials")

// LogIn starts a session. Client is the address that the attempt comes from.
func (k *Keeper) LogIn(client string, c Credentials) (session string, err error) {
	err = k.guesses.attempt(client, func() error {
		switch {
		case c.Key != "":
			return k.checkInvitation(c.Key)
		case c.Code != "":
			return k.setUp(c.Code, c.Password)
		}
		return k.checkPassword(c.Password)
	})
	if err != nil {
		return "", err
	}
	return k.StartSession(), nil
}

func (k *Keeper) checkInvitation(key string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !same(key, k.invitation) {
		return ErrWrong
	}
	return nil
}

// save changes what is stored, or nothing. The caller holds mu.
func (k *Keeper) save(next stored) error {
	err := durable.WriteJSON(k.path, next)
	if err == nil {
		k.stored = next
	}
	return err
}

func same(given, secret string) bool {
	return secret != "" && subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// digest is enough for secrets that are long and random.
func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
