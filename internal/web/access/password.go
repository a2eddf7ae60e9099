package access

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Limits of a password, in characters.
const (
	ShortestPassword = 8
	longestPassword  = 1000
)

// iterations is OWASP's advice for PBKDF2 with SHA-256. Unlike Argon2, it needs no memory that a small box lacks.
const iterations = 600_000

type passwordHash struct {
	Iterations int    `json:"pbkdf2_sha256_iterations"`
	Salt       string `json:"salt"`
	Hash       []byte `json:"hash"`
}

func (h *passwordHash) of(password string) ([]byte, error) {
	return pbkdf2.Key(sha256.New, norm.NFKC.String(password), []byte(h.Salt), h.Iterations, sha256.Size)
}

func newSetupCode() string {
	code := rand.Text()
	return code[:4] + "-" + code[4:8] + "-" + code[8:12]
}

// SetupCode returns the code that sets the first password, or "" once there is one.
func (k *Keeper) SetupCode() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.setupCode
}

// KeepSetupCode makes the code last until it is used, for a box that must be switched off for its code to be read.
func (k *Keeper) KeepSetupCode() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stored.SetupCode == k.setupCode {
		return nil
	}
	return k.save(stored{SetupCode: k.setupCode, Tokens: k.stored.Tokens})
}

func (k *Keeper) setUp(code, password string) error {
	// The code holds no 0, 1 or 8, so those can only be misread letters.
	plain := strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B")
	if !same(plain.Replace(strings.ToUpper(code)), plain.Replace(k.SetupCode())) {
		return ErrWrong
	}
	return k.SetPassword(password)
}

// SetPassword replaces the password, and ends every session.
func (k *Keeper) SetPassword(password string) (err error) {
	if length := utf8.RuneCountInString(password); length < ShortestPassword || length > longestPassword {
		return Refusal(fmt.Sprintf("a password needs at least %d characters, and at most %d", ShortestPassword, longestPassword))
	}
	hash := &passwordHash{Iterations: iterations, Salt: rand.Text()}
	if hash.Hash, err = hash.of(password); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.save(stored{Password: hash, Tokens: k.stored.Tokens}); err != nil {
		return err
	}
	k.setupCode, k.invitation = "", ""
	clear(k.sessions)
	return nil
}

// ChangePassword is SetPassword for somebody who has to know the present one, if there is one.
func (k *Keeper) ChangePassword(client, present, password string) error {
	if k.SetupCode() == "" {
		if err := k.guesses.attempt(client, func() error { return k.checkPassword(present) }); err != nil {
			return err
		}
	}
	return k.SetPassword(password)
}

func (k *Keeper) checkPassword(password string) error {
	k.mu.Lock()
	stored := k.stored.Password
	k.mu.Unlock()
	if stored == nil {
		return ErrWrong
	}
	if hash, err := stored.of(password); err != nil || subtle.ConstantTimeCompare(hash, stored.Hash) != 1 {
		return ErrWrong
	}
	return nil
}
