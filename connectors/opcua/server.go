// Package opcua is the source and the sink for OPC UA servers.
package opcua

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/gopcua/opcua/ua"
	"github.com/gopcua/opcua/uapolicy"
	"github.com/gopcua/opcua/uasc"

	"gateway/connectors"
)

// Address is the settings that lead to a server.
type Address struct {
	URL         string        `setting:"url,required,neutral" doc:"The server's address, such as opc.tcp://plc:4840."`
	Security    string        `setting:"security,neutral" default:"auto" choices:"auto,encrypt,sign,none" doc:"How messages are protected. With auto they are encrypted if fingerprint, policy or tls is given, and otherwise not."`
	Policy      string        `setting:"policy,neutral" choices:"Aes256_Sha256_RsaPss,Aes128_Sha256_RsaOaep,Basic256Sha256,Basic256,Basic128Rsa15" doc:"The security policy. By default it is the strongest on offer, but never one of the last two, which are broken."`
	Fingerprint []fingerprint `setting:"fingerprint,neutral" doc:"The SHA-256 or SHA-1 fingerprint of the server's certificate, to trust it by. List two while it is being replaced."`
	connectors.Access
}

// server is where an Address leads.
type server struct {
	*Address
	url *url.URL
	env connectors.Env
	trust
	// own is the gateway's certificate, once it is needed.
	own *identity
	// keyLifetime is how long a channel's keys are asked to last. The library renews them before that.
	keyLifetime time.Duration
}

func (a Address) server(env connectors.Env) (*server, error) {
	address, urlErr := a.ParseURL(a.URL, "opc.tcp")
	trust, trustErr := a.trust()
	own, ownErr := configuredIdentity(a.TLS)
	return &server{Address: &a, url: address, env: env, trust: trust, own: own, keyLifetime: time.Hour}, errors.Join(urlErr, trustErr, ownErr)
}

func (s *server) connect(ctx context.Context) (*session, error) {
	endpoints, err := s.endpoints(ctx)
	if err != nil {
		return nil, err
	}
	endpoint, err := s.trustedEndpoint(endpoints)
	if err != nil {
		return nil, err
	}
	config := &uasc.Config{SecurityMode: endpoint.SecurityMode, SecurityPolicyURI: endpoint.SecurityPolicyURI}
	if s.mode != ua.MessageSecurityModeNone {
		config.Certificate, config.LocalKey = s.own.certificate.Raw, s.own.key
		config.RemoteCertificate, config.Thumbprint = endpoint.ServerCertificate, uapolicy.Thumbprint(endpoint.ServerCertificate)
	}
	channel, err := s.open(ctx, config)
	if err != nil {
		return nil, s.advise(err)
	}
	session := &session{channel: channel, server: s}
	if err = s.advise(session.logIn(endpoint)); err == nil {
		err = session.learn()
	}
	if err != nil {
		session.close()
		return nil, err
	}
	go session.keepAlive()
	return session, nil
}

func (s *server) endpoints(ctx context.Context) ([]*ua.EndpointDescription, error) {
	channel, err := s.open(ctx, &uasc.Config{SecurityMode: ua.MessageSecurityModeNone, SecurityPolicyURI: ua.SecurityPolicyURINone})
	if err != nil {
		return nil, err
	}
	defer channel.close()
	response, err := call[*ua.GetEndpointsResponse](channel.alive, channel, &ua.GetEndpointsRequest{EndpointURL: s.url.String()})
	if err != nil {
		return nil, err
	}
	return response.Endpoints, nil
}

// advise adds what to do about a server that refuses the gateway.
func (s *server) advise(err error) error {
	switch status := statusOf(err); {
	case err == nil, status == ua.StatusBadTooManySessions:
	case status == ua.StatusBadUserAccessDenied, status == ua.StatusBadIdentityTokenRejected, status == ua.StatusBadIdentityTokenInvalid:
		return fmt.Errorf("%w; check username and password", err)
	case s.mode != ua.MessageSecurityModeNone:
		// Servers say little about a certificate that they refuse, and some only hang up.
		return fmt.Errorf("%w; the server may have to be told to trust the gateway's certificate, %s", err, s.own)
	}
	return err
}
