package opcua

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/gopcua/opcua/ua"
)

// sessionTimeout is how long a server keeps the session of a gateway that has vanished. Servers have few to give.
const sessionTimeout = time.Minute

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func duration(milliseconds float64) time.Duration {
	return time.Duration(milliseconds * float64(time.Millisecond))
}

func (s *session) logIn(endpoint *ua.EndpointDescription) error {
	env, secure := s.server.env, s.server.mode != ua.MessageSecurityModeNone
	request := &ua.CreateSessionRequest{
		ClientDescription: &ua.ApplicationDescription{
			ApplicationURI: applicationURI(env), ProductURI: "urn:gateway",
			ApplicationName: ua.NewLocalizedText(applicationName(env)), ApplicationType: ua.ApplicationTypeClient,
		},
		EndpointURL: s.server.url.String(), SessionName: cmp.Or(env.Name, "gateway"),
		ClientNonce: make([]byte, 32), RequestedSessionTimeout: milliseconds(sessionTimeout),
		// Unless the server is told, a larger answer ends the connection.
		MaxResponseMessageSize: s.conn.MaxMessageSize(),
	}
	rand.Read(request.ClientNonce)
	if own := s.server.own; secure {
		request.ClientCertificate = own.certificate.Raw
		if len(own.certificate.URIs) > 0 {
			request.ClientDescription.ApplicationURI = own.certificate.URIs[0].String()
		}
	}
	created, err := call[*ua.CreateSessionResponse](s.alive, s.channel, request)
	if err != nil {
		return err
	}
	s.token, s.lifetime = created.AuthenticationToken, duration(created.RevisedSessionTimeout)
	// The signature must be that of the certificate that was verified.
	if err := s.VerifySessionSignature(endpoint.ServerCertificate, request.ClientNonce, created.ServerSignature.Signature); err != nil {
		return fmt.Errorf("the server cannot prove that its certificate is its own: %w", err)
	}
	if secure {
		if err := s.server.verify(created.ServerCertificate); err != nil {
			return err
		}
	}
	return s.activate(endpoint, created)
}

func (s *session) activate(endpoint *ua.EndpointDescription, created *ua.CreateSessionResponse) error {
	signature, algorithm, err := s.NewSessionSignature(created.ServerCertificate, created.ServerNonce)
	if err != nil {
		return err
	}
	policy := s.server.tokenPolicy(endpoint)
	var token any = &ua.AnonymousIdentityToken{PolicyID: policy.PolicyID}
	if s.server.Username != "" {
		user := &ua.UserNameIdentityToken{PolicyID: policy.PolicyID, UserName: s.server.Username}
		certificate := created.ServerCertificate
		if len(certificate) == 0 {
			certificate = endpoint.ServerCertificate
		}
		user.Password, user.EncryptionAlgorithm, err = s.EncryptUserPassword(policy.SecurityPolicyURI, string(s.server.Password), certificate, created.ServerNonce)
		if token = user; err != nil {
			return fmt.Errorf("the password cannot be encrypted for this server: %w", err)
		}
	}
	_, err = call[*ua.ActivateSessionResponse](s.alive, s.channel, &ua.ActivateSessionRequest{
		ClientSignature:   &ua.SignatureData{Algorithm: algorithm, Signature: signature},
		UserIdentityToken: ua.NewExtensionObject(token), UserTokenSignature: &ua.SignatureData{}, LocaleIDs: []string{"en"},
	})
	return err
}

// tokenPolicy returns the way to log in, with the strongest encryption of the password, or nil if there is none.
func (s *server) tokenPolicy(endpoint *ua.EndpointDescription) (best *ua.UserTokenPolicy) {
	wanted := ua.UserTokenTypeAnonymous
	if s.Username != "" {
		wanted = ua.UserTokenTypeUserName
	} else if len(endpoint.UserIdentityTokens) == 0 {
		return &ua.UserTokenPolicy{PolicyID: "Anonymous"}
	}
	strength := func(policy *ua.UserTokenPolicy) int {
		name := policyOf(cmp.Or(policy.SecurityPolicyURI, endpoint.SecurityPolicyURI))
		return slices.Index([]string{"None", "Basic128Rsa15", "Basic256", "Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"}, name)
	}
	for _, policy := range endpoint.UserIdentityTokens {
		if policy.TokenType == wanted && (best == nil || strength(policy) > strength(best)) {
			best = policy
		}
	}
	return best
}
