package web

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"time"

	"gateway/internal/web/access"
)

// boxTimeout is for all but an upload. Checking a password keeps a small box busy for a while.
const boxTimeout = 2 * time.Minute

// Box asks a gateway on another machine, over HTTPS.
type Box struct {
	Address string
	// Certificate is the Fingerprint of one that no authority vouches for.
	Certificate string
	// Token or Password lets the client in.
	Token, Password string

	client *http.Client
}

// System returns what an appliance runs.
func (b *Box) System(ctx context.Context) (system System, err error) {
	err = b.Get(ctx, "/api/update", &system)
	return system, err
}

// Install uploads an update.
func (b *Box) Install(ctx context.Context, update io.Reader) (system System, err error) {
	if system, err = b.System(ctx); err == nil {
		err = b.send(ctx, http.MethodPut, "/api/update", update, &system)
	}
	return system, err
}

// Get reads a route of the API, and logs in first if it has to.
func (b *Box) Get(ctx context.Context, path string, out any) error {
	ctx, cancel := context.WithTimeout(ctx, boxTimeout)
	defer cancel()
	err := b.send(ctx, http.MethodGet, path, nil, out)
	if refusal, _ := errors.AsType[failure](err); refusal.status != http.StatusUnauthorized || b.Password == "" {
		return err
	}
	credentials, _ := json.Marshal(access.Credentials{Password: b.Password}) // text always can be
	if err := b.send(ctx, http.MethodPost, "/api/login", bytes.NewReader(credentials), nil); err != nil {
		return err
	}
	return b.send(ctx, http.MethodGet, path, nil, out)
}

func (b *Box) send(ctx context.Context, method, path string, body io.Reader, out any) error {
	address := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(b.Address, "http://"), "https://"), "/")
	request, err := http.NewRequestWithContext(ctx, method, "https://"+address+path, body)
	if err != nil {
		return err
	}
	if b.Token != "" {
		request.Header.Set("Authorization", "Bearer "+b.Token)
	}
	if b.client == nil {
		b.client = b.newClient()
	}
	response, err := b.client.Do(request)
	if unknown, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("no authority vouches for the certificate of %s; if the box's status.txt or console shows the same, add --certificate %s",
			address, Fingerprint(unknown.UnverifiedCertificates[0].Raw))
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	return readAnswer(response, out)
}

func (b *Box) newClient() *http.Client {
	transport := &http.Transport{DisableKeepAlives: true, TLSHandshakeTimeout: clientTimeout}
	if b.Certificate != "" {
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
			if shown := Fingerprint(state.PeerCertificates[0].Raw); !strings.EqualFold(shown, strings.NewReplacer(":", "", " ", "").Replace(b.Certificate)) {
				return fmt.Errorf("the box shows another certificate, %s", shown)
			}
			return nil
		}}
	}
	jar, _ := cookiejar.New(nil) // it never fails
	return &http.Client{Transport: transport, Jar: jar}
}
