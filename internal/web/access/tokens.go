package access

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"
)

const mostTokens = 100

var tokenName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_. -]*$`)

// Token lets a program use the API.
type Token struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// ReadOnly limits it to requests that change nothing.
	ReadOnly bool `json:"read_only"`
	// Secret is known only at its creation.
	Secret string `json:"secret,omitempty"`
}

type storedToken struct {
	Token
	Digest string `json:"sha256"`
}

// Tokens lists the tokens, oldest first.
func (k *Keeper) Tokens() []Token {
	k.mu.Lock()
	defer k.mu.Unlock()
	tokens := []Token{}
	for _, t := range k.stored.Tokens {
		tokens = append(tokens, t.Token)
	}
	return tokens
}

// CreateToken returns a new token with its secret.
func (k *Keeper) CreateToken(name string, readOnly bool) (Token, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case !tokenName.MatchString(name) || utf8.RuneCountInString(name) > 60:
		return Token{}, Refusal("name the token with up to 60 letters, digits, dots, dashes and underscores")
	case k.tokenIndex(name) >= 0:
		return Token{}, Refusal(fmt.Sprintf("there already is a token called %q", name))
	case len(k.stored.Tokens) >= mostTokens:
		return Token{}, Refusal(fmt.Sprintf("there are %d tokens; revoke one first", mostTokens))
	}
	token, secret := Token{Name: name, Created: time.Now().UTC(), ReadOnly: readOnly}, "gw_"+rand.Text()
	next := k.stored
	next.Tokens = append(slices.Clip(next.Tokens), storedToken{token, digest(secret)})
	token.Secret = secret
	return token, k.save(next)
}

// RevokeToken ends a token at once.
func (k *Keeper) RevokeToken(name string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	i := k.tokenIndex(name)
	if i < 0 {
		return Refusal(fmt.Sprintf("there is no token called %q", name))
	}
	next := k.stored
	next.Tokens = slices.Delete(slices.Clone(next.Tokens), i, i+1)
	return k.save(next)
}

func (k *Keeper) tokenIndex(name string) int {
	return slices.IndexFunc(k.stored.Tokens, func(t storedToken) bool { return t.Name == name })
}

// TokenOf returns the token that has a secret. The local one has no name.
func (k *Keeper) TokenOf(secret string) (token Token, found bool) {
	if same(secret, k.localToken) {
		return Token{}, true
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	given := digest(secret)
	for _, t := range k.stored.Tokens {
		if same(given, t.Digest) {
			return t.Token, true
		}
	}
	return Token{}, false
}
