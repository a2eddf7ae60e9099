package servers

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	_ "embed" // for the servers' scripts
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

var (
	//go:embed opcua_secure.py
	secureAsyncuaScript string
	//go:embed opcua_secure.js
	nodeOPCUAScript string
)

// SecureOPCUA is a server that demands signing or encryption, a certificate
// that it trusts, and the user "operator" with the password "secret".
// Below /Press it has the writable nodes Pressure (Double, 180) and Count (Int16, 0).
type SecureOPCUA struct {
	*program
	Addr string // host:port
	URL  string // opc.tcp://host:port
	// Certificate is the server's own, as DER. The authority in the PEM file CA has issued it for 127.0.0.1.
	Certificate []byte
	CA          string
}

// NewSecureAsyncua returns a stopped asyncua server.
func NewSecureAsyncua(t testing.TB) *SecureOPCUA {
	t.Helper()
	python, err := findAsyncua()
	require(t, err)
	return newSecureOPCUA(t, "asyncua", python, "server.py", secureAsyncuaScript)
}

// NewSecureNodeOPCUA returns a stopped node-opcua server. Its /Press/Archive is too large for one message.
func NewSecureNodeOPCUA(t testing.TB) *SecureOPCUA {
	t.Helper()
	const install = "npm install --prefix $" + prefixVariable + " node-opcua@2.182.2"
	node, err := find("node", "apt-get install nodejs npm")
	require(t, err)
	module := filepath.Join(os.Getenv(prefixVariable), "node_modules", "node-opcua")
	if _, err := os.Stat(module); err != nil {
		require(t, notInstalled("node-opcua", install))
	}
	return newSecureOPCUA(t, "node-opcua", node, "server.js", nodeOPCUAScript, module)
}

func newSecureOPCUA(t testing.TB, name, interpreter, file, script string, more ...string) *SecureOPCUA {
	addr := FreeAddr(t)
	s := &SecureOPCUA{program: newProgram(t, name), Addr: addr, URL: "opc.tcp://" + addr}
	s.issueCertificate()
	arguments := append([]string{s.writeFile(file, script), s.URL, s.dir, OPCUANamespace}, more...)
	s.command = func() *exec.Cmd {
		cmd := exec.Command(interpreter, arguments...)
		cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+s.dir)
		return cmd
	}
	return s
}

func (s *SecureOPCUA) issueCertificate() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(s.t, err)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Plant CA"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	authorityDER, err := x509.CreateCertificate(rand.Reader, authority, authority, &key.PublicKey, key)
	must(s.t, err)
	s.Certificate, err = x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Press PLC"}, NotBefore: authority.NotBefore, NotAfter: authority.NotAfter,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, URIs: []*url.URL{{Scheme: "urn", Opaque: "press:plc"}},
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageContentCommitment | x509.KeyUsageKeyEncipherment | x509.KeyUsageDataEncipherment,
	}, authority, &key.PublicKey, key)
	must(s.t, err)
	s.CA = s.writePEM("ca.pem", "CERTIFICATE", authorityDER)
	s.writePEM("cert.pem", "CERTIFICATE", s.Certificate)
	s.writePEM("key.pem", "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))
}

func (s *SecureOPCUA) writePEM(name, kind string, der []byte) string {
	return s.writeFile(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
}

// Start returns once the server listens.
func (s *SecureOPCUA) Start() {
	s.t.Helper()
	s.start(s.Addr)
}

// Trust makes the server accept one client's certificate, given as DER.
func (s *SecureOPCUA) Trust(certificate []byte) { s.writeFile("client.der", string(certificate)) }
