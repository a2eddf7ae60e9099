package plant

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"gateway/aas"
	"gateway/test/servers"
)

// paste runs a daemon on what browse has printed, until it has stored an event with want.
func paste(t *testing.T, printed, source, want string) *servers.Gateway {
	t.Helper()
	log := filepath.Join(t.TempDir(), "log.jsonl")
	gateway := servers.NewGateway(t, fmt.Sprintf("%s%spipelines: {all: {from: %s, to: log}}\nsinks: {log: {type: file, path: %q}}", anyPort, printed, source, log))
	gateway.Env = []string{"PLANT_TOKEN=sesame"}
	gateway.Start()
	awaitText(t, log, want)
	return gateway
}

func TestBrowsingOPCUA(t *testing.T) {
	t.Parallel()
	plc := servers.StartOPCUA(t, servers.OPCUAOptions{MaxNodesPerRead: 5, Nodes: []servers.Node{
		{ID: `ns=2;s="DB 1"."Speed" #2`, Type: "Float", Value: 0.1},
		{ID: "ns=2;s=${HOME}", Type: "String", Value: "a\nb: \x1b[2J"},
		{ID: "ns=2;s=7", Type: "Int16", Value: []int{1, 2}},
		{ID: "ns=2;i=7", Type: "Boolean", Value: true},
		{ID: "ns=2;s=null", Type: "Double", Value: 1, Status: "BadSensorFailure"},
	}})
	printed := browse(t, plc.URL)
	expect(t, "types and values", printed, `…# Float, 0.1`+"\n"+`…# String, "a\nb: \u001b[2J"…# array of Int16, [1,2]…# Double, BadSensorFailure…`)
	gateway := paste(t, printed, "plc", `"\"DB 1\".\"Speed\" #2":0.1,"${HOME}":"a\nb: \u001b[2J","7":[1,2],"7_2":true}`)

	expect(t, "one node, by the configuration", browse(t, "-c", gateway.ConfigPath, "plc", "ns=2;i=7"), `    fields:`+"\n"+`      "7": "nsu=urn:gateway:test;i=7"  # Boolean, true`+"\n")
	expect(t, "another name", browse(t, "-c", gateway.ConfigPath, "pcl"), `error: …no OPC UA or AAS source or sink called "pcl"; did you mean "plc"?…`)
	expect(t, "an unknown node", browse(t, plc.URL, "ns=2;s=nope"), "error: ns=2;s=nope: …BadNodeIDUnknown…")
}

// The steps of docs/opcua.md, by which the gateway and a PLC come to trust each other.
func TestBrowsingASecureServer(t *testing.T) {
	t.Parallel()
	plc, data := servers.NewSecureAsyncua(t), filepath.Join(t.TempDir(), "data")
	plc.Start()
	args := []string{plc.URL, "--data", data, "--set", "security: encrypt", "--set", "username: operator", "--set", "password: secret"}
	fingerprint := fmt.Sprintf("fingerprint: %x", sha256.Sum256(plc.Certificate))
	expect(t, "an unknown server", browse(t, args...), "error: …set `"+fingerprint+"`\n")

	args, own := append(args, "--set", fingerprint), filepath.Join(data, "opcua-certificate.der")
	expect(t, "an unknown gateway", browse(t, args...), "error: …trust the gateway's certificate, "+own+"…")
	certificate, err := os.ReadFile(own)
	must(t, err)
	plc.Trust(certificate)
	expect(t, "both trusted", browse(t, args...), "…password: ***\n…Press.Pressure: …# Double, 180\n")
}

func TestBrowsingAAS(t *testing.T) {
	t.Parallel()
	twins := aas.NewServer(&aas.Shell{ID: "urn:other", IDShort: "Other"}, &aas.Shell{ID: "urn:press", IDShort: "Press", Submodels: []*aas.Submodel{
		{ID: "urn:process", IDShort: "Process", Elements: []aas.Element{
			aas.Collection("Motor", aas.Property("Speed", aas.Double, "1450"), aas.Property("Unset", aas.Boolean, "")),
			aas.Property("MotorType", aas.String, "007"),
			{IDShort: "Zones", Kind: aas.KindList, Children: []aas.Element{aas.Property("", aas.Long, "1"), aas.Property("", aas.Long, "2")}},
		}},
	}})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		twins.ServeHTTP(w, r)
	}))
	defer server.Close()
	const token = "--set=token: ${PLANT_TOKEN}"
	shell := server.URL + "/shells/" + aas.EncodeID("urn:press")
	expect(t, "the server", browse(t, server.URL, token), "NAME …\nOther  urn:other …\nPress  urn:press  "+shell+"\n")
	paste(t, browse(t, shell, token), "twin", `"Process.Motor.Speed":1450,"Process.MotorType":"007","Process.Zones":[1,2]}`)

	expect(t, "a part, and a secret", browse(t, shell, "Process.Motor", "--set", "token=sesame"), `…    token: ***
    fields:
      Process.Motor.Speed: Process.Motor.Speed  # xs:double, 1450
      Process.Motor.Unset: Process.Motor.Unset  # xs:boolean, no value
`)
	expect(t, "a mistyped part", browse(t, shell, "Process.Zons", token), `error: …did you mean "Process.Zones"?…`)
	expect(t, "no login", browse(t, shell), "error: …401…")
	expect(t, "a mistyped setting", browse(t, shell, "--set", "tokn: x"), `error: --set: unknown setting "tokn"; did you mean "token"?…`)
	expect(t, "no scheme", browse(t, "plc:4840"), "error: give an address that starts with opc.tcp://…")
}
