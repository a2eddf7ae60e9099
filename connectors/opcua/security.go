package opcua

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gopcua/opcua/ua"

	"gateway/connectors"
	"gateway/internal/spec"
)

// soundPolicies are the security policies that are chosen unasked, the strongest first.
var soundPolicies = []string{"Aes256_Sha256_RsaPss", "Aes128_Sha256_RsaOaep", "Basic256Sha256"}

var modeNames = map[ua.MessageSecurityMode]string{
	ua.MessageSecurityModeNone: "none", ua.MessageSecurityModeSign: "sign", ua.MessageSecurityModeSignAndEncrypt: "encrypt",
}

// fingerprint is a certificate's hash in lower-case hex.
type fingerprint string

func fingerprintOf(certificate []byte) fingerprint {
	return fingerprint(fmt.Sprintf("%x", sha256.Sum256(certificate)))
}

func (f *fingerprint) UnmarshalText(text []byte) error {
	digest, err := hex.DecodeString(strings.NewReplacer(":", "", " ", "").Replace(string(text)))
	if err != nil || len(digest) != sha256.Size && len(digest) != sha1.Size {
		return errors.New("a fingerprint is 64 hex digits of SHA-256, or 40 of SHA-1")
	}
	*f = fingerprint(hex.EncodeToString(digest))
	return nil
}

func (f fingerprint) matches(certificate []byte) bool {
	return f == fingerprintOf(certificate) || string(f) == fmt.Sprintf("%x", sha1.Sum(certificate))
}

// trust is the protection that the settings ask for. It is never lowered to suit a server.
type trust struct {
	mode        ua.MessageSecurityMode
	authorities []*x509.Certificate
}

func (a *Address) trust() (t trust, err error) {
	configured := len(a.Fingerprint) > 0 || a.Policy != "" || a.TLS.CA.Path != "" || a.TLS.Cert.Path != "" || a.TLS.Insecure
	switch t.mode = ua.MessageSecurityModeNone; {
	case a.Security == "none" && configured:
		return t, spec.Errorf("security", "with `security: none` no certificate is used; remove fingerprint, policy and tls")
	case a.Security == "sign":
		t.mode = ua.MessageSecurityModeSign
	case a.Security == "encrypt" || configured:
		t.mode = ua.MessageSecurityModeSignAndEncrypt
	}
	t.authorities, err = a.TLS.Authorities()
	return t, err
}

// trustedEndpoint chooses an endpoint, checks its certificate, and sees to it that the gateway has one too.
func (s *server) trustedEndpoint(endpoints []*ua.EndpointDescription) (*ua.EndpointDescription, error) {
	endpoint, err := s.choose(endpoints)
	if err != nil {
		return nil, err
	}
	if err := s.checkLogin(endpoint); err != nil {
		return nil, err
	}
	if s.mode == ua.MessageSecurityModeNone {
		return endpoint, s.checkUnprotected(endpoints)
	}
	if err := s.verify(endpoint.ServerCertificate); err != nil {
		return nil, err
	}
	if s.own == nil {
		if s.own, err = storedIdentity(s.env); err != nil {
			return nil, fmt.Errorf("the gateway's own certificate: %w", err)
		}
	}
	return endpoint, nil
}

func policyOf(uri string) string { return strings.TrimPrefix(uri, ua.SecurityPolicyURIPrefix) }

func (s *server) choose(endpoints []*ua.EndpointDescription) (*ua.EndpointDescription, error) {
	policies := soundPolicies
	if s.mode == ua.MessageSecurityModeNone {
		policies = []string{"None"}
	} else if s.Policy != "" {
		policies = []string{s.Policy}
	}
	if endpoint := find(endpoints, s.mode, policies); endpoint != nil {
		return endpoint, nil
	}
	if better := find(endpoints, ua.MessageSecurityModeSignAndEncrypt, soundPolicies); better != nil && s.mode == ua.MessageSecurityModeNone {
		return nil, fmt.Errorf("the server demands security; %s", howToTrust(better.ServerCertificate))
	}
	var offers []string
	for _, endpoint := range endpoints {
		offers = append(offers, modeNames[endpoint.SecurityMode]+" with "+policyOf(endpoint.SecurityPolicyURI))
	}
	return nil, fmt.Errorf("the server does not offer %s with %s, only %s; set security and policy to one of these",
		modeNames[s.mode], strings.Join(policies, " or "), strings.Join(offers, ", "))
}

func find(endpoints []*ua.EndpointDescription, mode ua.MessageSecurityMode, policies []string) *ua.EndpointDescription {
	for _, policy := range policies {
		for _, endpoint := range endpoints {
			if endpoint.SecurityMode == mode && policyOf(endpoint.SecurityPolicyURI) == policy && !strings.HasPrefix(endpoint.EndpointURL, "http") {
				return endpoint
			}
		}
	}
	return nil
}

func (s *server) checkLogin(endpoint *ua.EndpointDescription) error {
	switch policy := s.tokenPolicy(endpoint); {
	case policy == nil && s.Username == "":
		return errors.New("the server demands a login; give username and password")
	case policy == nil:
		return errors.New("the server takes no user names; remove username and password")
	case s.Username != "" && s.mode == ua.MessageSecurityModeSign && policyOf(policy.SecurityPolicyURI) == "None":
		return errors.New("with `security: sign` this server would have the password sent in the clear; use encrypt")
	}
	return nil
}

// checkUnprotected sees to it that nobody goes without security unawares.
func (s *server) checkUnprotected(endpoints []*ua.EndpointDescription) error {
	if s.Security == "none" || connectors.IsLoopback(s.url) {
		return nil
	}
	cure := "set `security: none` to accept that"
	better := find(endpoints, ua.MessageSecurityModeSignAndEncrypt, soundPolicies)
	if better != nil {
		cure += ", or encrypt: " + howToTrust(better.ServerCertificate)
	}
	if s.Username != "" {
		return fmt.Errorf("others on the network could obtain the password; %s", cure)
	}
	if better != nil {
		s.env.Health.Warn("unprotected", "the connection is neither signed nor encrypted; %s", cure)
	}
	return nil
}

func howToTrust(chain []byte) string {
	certificates, err := x509.ParseCertificates(chain)
	if err != nil || len(certificates) == 0 {
		return "its certificate cannot be read"
	}
	return fmt.Sprintf("if the server's certificate (%q) has this SHA-256, set `fingerprint: %s`",
		certificates[0].Subject.CommonName, fingerprintOf(certificates[0].Raw))
}

// verify ignores the dates of a certificate that is trusted by itself, since the box's clock may be unset.
func (s *server) verify(chain []byte) error {
	certificates, err := x509.ParseCertificates(chain)
	if err != nil || len(certificates) == 0 {
		return fmt.Errorf("the server's certificate cannot be read: %w", cmp.Or(err, errors.New("there is none")))
	}
	leaf := certificates[0]
	if s.TLS.Insecure || slices.ContainsFunc(s.authorities, leaf.Equal) ||
		slices.ContainsFunc(s.Fingerprint, func(f fingerprint) bool { return f.matches(leaf.Raw) }) {
		return nil
	}
	why := "it is unknown"
	if len(s.Fingerprint) > 0 {
		why = "it is not the one in the settings"
	}
	if len(s.authorities) > 0 {
		_, err := leaf.Verify(x509.VerifyOptions{
			DNSName: s.url.Hostname(), Roots: connectors.Pool(s.authorities), Intermediates: connectors.Pool(certificates[1:]),
			KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
		})
		if err == nil {
			return nil
		}
		why = err.Error()
	}
	return fmt.Errorf("the server's certificate is not trusted: %s; %s", why, howToTrust(chain))
}
