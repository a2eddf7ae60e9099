package opcua

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"gateway/connectors"
	"gateway/internal/durable"
	"gateway/internal/spec"
)

// The gateway's own certificate in the data folder: with its key, and alone for the servers.
const (
	identityFile    = "opcua-identity.pem"
	certificateFile = "opcua-certificate.der"
)

// identity is the gateway's certificate and key.
type identity struct {
	certificate *x509.Certificate
	key         *rsa.PrivateKey
	// path is a file of the certificate, if there is one.
	path string
}

func (id *identity) String() string {
	return fmt.Sprintf("%s (SHA-256 %s)", cmp.Or(id.path, "which is a temporary one unless a data folder is given with --data"), fingerprintOf(id.certificate.Raw))
}

func applicationName(env connectors.Env) string { return strings.TrimSpace("gateway " + env.Gateway) }

func applicationURI(env connectors.Env) string {
	return "urn:gateway:" + url.PathEscape(cmp.Or(env.BoxID, "browse"))
}

func parseIdentity(certificate, key []byte, path string) (*identity, error) {
	pair, err := connectors.KeyPair(certificate, key)
	if err != nil {
		return nil, err
	}
	rsaKey, isRSA := pair.PrivateKey.(*rsa.PrivateKey)
	if !isRSA {
		return nil, errors.New("the key is not an RSA key")
	}
	return &identity{pair.Leaf, rsaKey, path}, nil
}

// configuredIdentity returns nil if the settings name no certificate.
func configuredIdentity(settings connectors.TLS) (*identity, error) {
	if settings.Cert.Path == "" && settings.Key.Path == "" {
		return nil, nil
	}
	id, err := parseIdentity(settings.Cert.Data, settings.Key.Data, settings.Cert.Path)
	if err != nil {
		return nil, spec.Errorf("tls.cert", "cert and key must be a matching pair: %w", err)
	}
	return id, nil
}

// storing keeps two connectors from making a certificate each.
var storing sync.Mutex

// storedIdentity returns the one certificate that all connectors share, and makes it at first.
func storedIdentity(env connectors.Env) (*identity, error) {
	if env.DataDir == "" {
		both, err := makeIdentity(env)
		if err != nil {
			return nil, err
		}
		return parseIdentity(both, both, "")
	}
	storing.Lock()
	defer storing.Unlock()
	path := filepath.Join(env.DataDir, identityFile)
	both, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		if both, err = makeIdentity(env); err == nil {
			err = store(path, both)
		}
	}
	if err != nil {
		return nil, err
	}
	id, err := parseIdentity(both, both, filepath.Join(env.DataDir, certificateFile))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it to get a new one: %w", path, err)
	}
	if exported, _ := os.ReadFile(id.path); !bytes.Equal(exported, id.certificate.Raw) {
		err = store(id.path, id.certificate.Raw)
	}
	return id, err
}

// store gives the file to the folder's owner, so that the daemon can read what `sudo gateway browse` has made.
func store(path string, content []byte) error {
	if err := durable.WriteFile(path, content); err != nil || os.Geteuid() != 0 {
		return err
	}
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	owner := folder.Sys().(*syscall.Stat_t)
	return os.Lchown(path, int(owner.Uid), int(owner.Gid))
}

// makeIdentity returns a self-signed certificate and its key as PEM. Its dates
// are fixed, since neither this box nor the PLC may know the time.
func makeIdentity(env connectors.Env) ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	uri, err := url.Parse(applicationURI(env))
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: applicationName(env), Organization: []string{"gateway"}},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(2049, 12, 31, 0, 0, 0, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageContentCommitment | x509.KeyUsageKeyEncipherment |
			x509.KeyUsageDataEncipherment | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		URIs:        []*url.URL{uri}, BasicConstraintsValid: true,
	}
	if host, err := os.Hostname(); err == nil {
		template.DNSNames = []string{host}
	}
	// OPC UA wants both key ids, even where they are the same.
	keyID := sha1.Sum(x509.MarshalPKCS1PublicKey(&key.PublicKey))
	template.SubjectKeyId, template.AuthorityKeyId = keyID[:], keyID[:]
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})...), err
}
