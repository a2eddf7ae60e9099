package web

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"
	"unicode"

	"gateway/config"
	"gateway/internal/durable"
)

// certificateFile, in the data folder, holds the gateway's own certificate and its key.
const certificateFile = "web.pem"

// CheckCertificate says whether the configured certificate, if there is one, can be served.
func CheckCertificate(settings config.Web) error {
	if settings.Cert.Path == "" && settings.Key.Path == "" {
		return nil
	}
	_, err := configuredCertificate(settings)
	return err
}

func configuredCertificate(settings config.Web) (tls.Certificate, error) {
	pair, err := tls.X509KeyPair(settings.Cert.Data, settings.Key.Data)
	if err != nil {
		err = fmt.Errorf("web.cert and web.key must be a matching pair of PEM files: %w", err)
	}
	return pair, err
}

func (s *Server) certificate(settings config.Web, names []string) (tls.Certificate, error) {
	if settings.Cert.Path != "" || settings.Key.Path != "" {
		return configuredCertificate(settings)
	}
	path := filepath.Join(s.DataDir, certificateFile)
	pair, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		if err := makeCertificate(path, names); err != nil {
			return pair, err
		}
		pair, err = tls.LoadX509KeyPair(path, path)
	}
	if err == nil {
		s.Log.Info("the page has a certificate of its own, so browsers will ask", "sha256", Fingerprint(pair.Certificate[0]))
	}
	return pair, err
}

// Fingerprint is the SHA-256 by which browsers show a certificate.
func Fingerprint(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }

func makeCertificate(path string, names []string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	// It is valid at any time, since the box's clock may be far off.
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "gateway"}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
		DNSNames: slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return name == "" || net.ParseIP(name) != nil || slices.Max([]rune(name)) > unicode.MaxASCII
		}),
	}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			template.IPAddresses = append(template.IPAddresses, network.IP)
		}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})))
}
