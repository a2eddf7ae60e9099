package opcua

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gopcua/opcua/ua"

	"gateway/connectors"
	"gateway/connectors/connectortest"
	"gateway/test/servers"
)

func TestSecureServers(t *testing.T) {
	t.Parallel()
	for name, create := range map[string]func(testing.TB) *servers.SecureOPCUA{
		"asyncua": servers.NewSecureAsyncua, "node-opcua": servers.NewSecureNodeOPCUA,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plc := create(t)
			plc.Start()
			env := connectors.Env{BoxID: "box", DataDir: t.TempDir()}
			testTrust(t, plc, env)
			if name == "node-opcua" {
				settings := fmt.Sprint(strings.Replace(operator, "n: /Press/Count", "a: /Press/Archive", 1), "fingerprint: ", fingerprintOf(plc.Certificate))
				expect(t, "a value that is too large", first(t, sourceAt(t, env, plc.URL, settings)), "p=180 !bad status: a at /Press/Archive: Bad…TooLarge…")
			}
			// Renewing is mostly waiting, so it goes on beside the faults, up to the restart.
			var renewal sync.WaitGroup
			defer renewal.Wait()
			renewal.Go(func() { testRenewal(t, plc, env) })
			testFaults(t, plc, env, renewal.Wait)
		})
	}
}

const operator = "fields: {p: /Press/Pressure, n: /Press/Count}\nusername: operator\npassword: secret\n"

func testTrust(t *testing.T, plc *servers.SecureOPCUA, env connectors.Env) {
	read := func(settings string) string { return first(t, sourceAt(t, env, plc.URL, settings)) }
	right := fmt.Sprint("fingerprint: ", fingerprintOf(plc.Certificate))
	expect(t, "no trust", read(operator), "error: the server demands security; …Press PLC…`"+right+"`")
	expect(t, "a wrong certificate", read(operator+"fingerprint: "+strings.Repeat("ab", 32)), "error: the server's certificate is not trusted…"+right+"`")
	expect(t, "an untrusted gateway", read(operator+right), "error: …trust the gateway's certificate, "+env.DataDir+"…")

	own, err := os.ReadFile(filepath.Join(env.DataDir, certificateFile))
	if err != nil {
		t.Fatal(err)
	}
	plc.Trust(own)
	for _, trust := range []string{right, right + "\nsecurity: sign", fmt.Sprintf("fingerprint: % X", sha1.Sum(plc.Certificate)), "tls: {ca: " + plc.CA + "}"} {
		expect(t, trust, read(operator+trust), "p=180 n=0")
	}
	expect(t, "another authority", read(operator+"tls: {ca: "+filepath.Join(env.DataDir, certificateFile)+"}"), "error: …not trusted: …unknown authority…")
	expect(t, "another host", first(t, sourceAt(t, env, strings.Replace(plc.URL, "127.0.0.1", "localhost", 1), operator+"tls: {ca: "+plc.CA+"}")), "error: …not trusted…localhost…")
	expect(t, "a wrong password", read(strings.Replace(operator, "secret", "guess", 1)+right), "error: …check username and password")
	expect(t, "no login", read("fields: {p: /Press/Pressure}\n"+right), "error: the server demands a login…")
}

// A channel's keys are renewed every 45 minutes, while a subscription is waiting for its report.
func testRenewal(t *testing.T, plc *servers.SecureOPCUA, env connectors.Env) {
	live := sourceAt(t, env, plc.URL, fmt.Sprint(strings.Replace(operator, "n: /Press/Count", "clock: i=2258", 1),
		"subscribe: true\nevery: 200ms\nfingerprint: ", fingerprintOf(plc.Certificate))).(*source)
	live.server.keyLifetime = 6 * time.Second
	var began time.Time
	err := connectortest.Run(t, live, func(connectors.Message) bool {
		began = cmp.Or(began, time.Now())
		return time.Since(began) < live.server.keyLifetime*4/3
	})
	expect(t, "past the end of the first keys", err, "<nil>")
	expect(t, "the server complains of a sequence number", strings.Contains(plc.Log(), "Invalid Sequence Number"), "false")
}

func testFaults(t *testing.T, plc *servers.SecureOPCUA, env connectors.Env, beforeRestart func()) {
	settings := fmt.Sprint(operator, "fingerprint: ", fingerprintOf(plc.Certificate), "\n")
	sink := connectortest.Sink(t, Sink, env, "url: %s\n%smax_age: 1m", plc.URL, settings)
	expect(t, "account", connectortest.Drain(t, sink, point(time.Now().UnixNano(), "n", 7.0)), "[]")

	cable := servers.NewCable(t, plc.Addr)
	poller := sourceAt(t, env, "opc.tcp://"+cable.Addr, settings+"every: 50ms")
	subscriber := sourceAt(t, env, "opc.tcp://"+cable.Addr, settings+"every: 50ms\nsubscribe: true")
	survive := func(name string, live connectors.Live, fault func(), want string) {
		once := sync.OnceFunc(fault)
		err := connectortest.Run(t, live, func(connectors.Message) bool { once(); return true })
		expect(t, name, err, "…127.0.0.1:…")
		expect(t, "after "+name, first(t, live), want)
	}
	survive("a cut poll", poller, cable.Cut, "p=180 n=7")
	survive("a cut subscription", subscriber, cable.Cut, "p=180 n=7")
	patience := &subscriber.(*source).Timeout
	err := connectortest.Run(t, subscriber, func(connectors.Message) bool {
		cable.Mute()
		*patience = time.Millisecond
		return true
	})
	expect(t, "a silent cable", err, "the subscription has gone silent…")
	*patience = time.Minute
	beforeRestart()
	survive("a restart", subscriber, func() { plc.Kill(); plc.Start() }, "p=180 n=0")
	<-sink.(connectors.Lasting).Alive().Done()
}

func TestACertificateWithANegativeSerialNumberIsRead(t *testing.T) {
	both, err := makeIdentity(connectors.Env{})
	if err != nil {
		t.Fatal(err)
	}
	// The serial number follows the version, and its own tag and length.
	der := connectors.Certificates(both)[0].Raw
	der[bytes.Index(der, []byte{0xa0, 3, 2, 1, 2})+7] = 0x80
	live := sourceAt(t, connectors.Env{}, "opc.tcp://plc", fmt.Sprint(fields("v"), "fingerprint: ", fingerprintOf(der))).(*source)
	expect(t, "error", live.server.verify(der), "<nil>")
}

func TestAMuteServerTimesOut(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	expect(t, "error", first(t, sourceAt(t, connectors.Env{}, "opc.tcp://"+listener.Addr().String(), fields("v")+"timeout: 50ms")), "error: …did not answer in time")
}

func TestSecurityIsNeverLoweredSilently(t *testing.T) {
	endpoint := func(mode ua.MessageSecurityMode, policy string) *ua.EndpointDescription {
		return &ua.EndpointDescription{SecurityMode: mode, SecurityPolicyURI: ua.SecurityPolicyURIPrefix + policy, UserIdentityTokens: []*ua.UserTokenPolicy{
			{TokenType: ua.UserTokenTypeAnonymous}, {TokenType: ua.UserTokenTypeUserName},
		}}
	}
	open := endpoint(ua.MessageSecurityModeNone, "None")
	both := []*ua.EndpointDescription{open, endpoint(ua.MessageSecurityModeSignAndEncrypt, "Basic256Sha256")}
	weak := []*ua.EndpointDescription{open, endpoint(ua.MessageSecurityModeSignAndEncrypt, "Basic128Rsa15")}
	for _, c := range []struct {
		settings string
		offered  []*ua.EndpointDescription
		want     string
	}{
		{"", weak, "<nil> []"},
		{"", both, "<nil> …neither signed nor encrypted…"},
		{"security: none\nusername: u", both, "<nil> []"},
		{"username: u", both, "others on the network could obtain the password…"},
		{"tls: {insecure: true}", weak, "the server does not offer encrypt with …, only none with None, encrypt with Basic128Rsa15…"},
	} {
		env, board := connectortest.Watched()
		_, err := sourceAt(t, env, "opc.tcp://plc", fields("v")+c.settings).(*source).server.trustedEndpoint(c.offered)
		expect(t, c.settings, fmt.Sprint(err, board.Warnings()), c.want)
	}
}
