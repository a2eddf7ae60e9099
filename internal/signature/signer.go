package signature

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"aead.dev/minisign"

	"gateway/internal/durable"
)

// Signer is a secret key.
type Signer struct {
	name   string
	secret minisign.PrivateKey
}

// Generate writes a new pair of keys, as base.key and base.pub. A password, if there is one, encrypts the first.
func Generate(base, password string) (Signer, error) {
	secretPath, publicPath := base+".key", base+".pub"
	for _, path := range []string{secretPath, publicPath} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return Signer{}, fmt.Errorf("%s exists, and boxes may depend on it; choose another name", path)
		}
	}
	public, secret, err := minisign.GenerateKey(rand.Reader)
	if err != nil {
		return Signer{}, err
	}
	publicText, publicErr := public.MarshalText()
	secretText, err := secret.MarshalText()
	if password != "" {
		secretText, err = minisign.EncryptKey(password, secret)
	}
	if err := errors.Join(err, publicErr); err != nil {
		return Signer{}, err
	}
	if err := durable.WriteFile(secretPath, append(secretText, '\n')); err != nil {
		return Signer{}, err
	}
	return Signer{stem(secretPath), secret}, os.WriteFile(publicPath, append(publicText, '\n'), 0o644)
}

// ReadSigner reads a secret key's file. It asks for the password only if the key has one.
func ReadSigner(path string, ask func() (string, error)) (Signer, error) {
	signer := Signer{name: stem(path)}
	text, err := readText(path)
	if err != nil {
		return signer, err
	}
	if !minisign.IsEncrypted(text) {
		if signer.secret.UnmarshalText(text) != nil {
			return signer, fmt.Errorf("%s is not a secret key; it should be the .key file of `gateway remote keygen` or `minisign -G`", path)
		}
		return signer, nil
	}
	password, err := ask()
	if err != nil {
		return signer, err
	}
	if signer.secret, err = minisign.DecryptKey(password, text); err != nil {
		return signer, fmt.Errorf("that is not the password of %s", path)
	}
	return signer, nil
}

// Key returns the public half.
func (s Signer) Key() Key { return Key{Name: s.name, public: s.secret.Public().(minisign.PublicKey)} }

// Sign returns the content of a .minisig file. The comment is signed too, and becomes one line.
func (s Signer) Sign(message io.Reader, comment string) ([]byte, error) {
	hashed := minisign.NewReader(message)
	if _, err := io.Copy(io.Discard, hashed); err != nil {
		return nil, err
	}
	return hashed.SignWithComments(s.secret, strings.Join(strings.Fields(comment), " "), "signature from gateway"), nil
}
