package connectors

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gateway/internal/spec"
)

// TLS is the `tls` setting. Servers are verified unless it says otherwise.
type TLS struct {
	CA       spec.File `setting:"ca" doc:"A PEM or DER file of the authorities to trust, in place of the system's."`
	Cert     spec.File `setting:"cert" doc:"A PEM or DER file of the gateway's own certificate."`
	Key      spec.File `setting:"key" doc:"A PEM file of that certificate's key."`
	Insecure bool      `setting:"insecure" doc:"Accept any server, which lets others read and change the traffic."`
}

// Config builds what crypto/tls needs.
func (t TLS) Config() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: t.Insecure}
	authorities, err := t.Authorities()
	if err != nil {
		return nil, err
	}
	if authorities != nil {
		config.RootCAs = Pool(authorities)
	}
	if t.Cert.Path != "" || t.Key.Path != "" {
		pair, err := KeyPair(t.Cert.Data, t.Key.Data)
		if err != nil {
			return nil, spec.Errorf("tls.cert", "cert and key must be a matching pair: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Authorities returns the certificates of `ca`, or nil if that is not set.
func (t TLS) Authorities() ([]*x509.Certificate, error) {
	certificates := Certificates(t.CA.Data)
	if t.CA.Path != "" && certificates == nil {
		return nil, spec.Errorf("tls.ca", "%s holds no certificate in PEM or DER form", t.CA.Path)
	}
	return certificates, nil
}

// Certificates reads PEM, or the DER that Windows and OPC UA tools export. It skips what it cannot use.
func Certificates(file []byte) []*x509.Certificate {
	certificates, _ := x509.ParseCertificates(file) // then it is no DER
	for block, rest := pem.Decode(textOf(file)); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}

// KeyPair reads the files of a certificate, which its chain may follow, and of its key.
func KeyPair(certificate, key []byte) (tls.Certificate, error) {
	var chain []byte
	for _, link := range Certificates(certificate) {
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: link.Raw})...)
	}
	if chain == nil {
		return tls.Certificate{}, errors.New("there is no certificate in PEM or DER form")
	}
	return tls.X509KeyPair(chain, textOf(key))
}

// Pool gathers certificates to verify others by.
func Pool(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

func textOf(file []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // what is no text holds no PEM either
	return text
}
