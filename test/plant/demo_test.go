package plant

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gateway/connectors/connectortest"
	"gateway/test/servers"
	"gateway/test/servers/process"
)

var expect = connectortest.Expect

func TestDemo(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	cmd := exec.Command(servers.GatewayBinary(t), "demo")
	cmd.Dir, cmd.Env = temporary, []string{"TMPDIR=" + temporary}
	demo, err := process.Start(cmd, filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer demo.Kill()
	await := func(pattern string) (match []string) {
		servers.Eventually(t, func() error {
			if match = regexp.MustCompile(pattern).FindStringSubmatch(demo.Log()); match == nil {
				return fmt.Errorf("no %s in:\n%s", pattern, demo.Log())
			}
			return nil
		})
		return match
	}
	await(`Page +http://127.0.0.1:\d+/login#key=\w+`)
	await(`(?s) -      0\.0\d [^\n]* 0\.0\d  false\n.* HOT    (0\.9\d|1\.00) [^\n]* (0\.9\d|1\.00)  true\n.*has cooled down`)

	commands := await(` browse (\S+)\n.* browse (\S+)`)
	expect(t, "its PLC", browse(t, commands[1]), `…Hydraulics.Pressure: "nsu=urn:demo:plc;s=Hydraulics.Pressure" …# Double, 1…`)
	expect(t, "its twin", browse(t, commands[2]), "…Condition.FailureRisk: Condition.FailureRisk  # xs:double, …")
	status := exec.Command(cmd.Path, "status", "-c", await(`Config +(\S+)`)[1])
	status.Env = cmd.Env
	output, err := status.CombinedOutput()
	expect(t, "status", fmt.Sprint(err, " ", string(output)), "<nil> demo: …line …mqtt …up…plc …opcua …up…twin …aas …up…")

	must(t, demo.Stop())
	if left, _ := filepath.Glob(filepath.Join(temporary, "gateway-demo-*")); left != nil || strings.Contains(demo.Log(), "level=ERROR") {
		t.Errorf("it left %v behind, and said:\n%s", left, demo.Log())
	}
}

// browse returns what the command prints, after "error: " if it fails.
func browse(t *testing.T, args ...string) string {
	cmd := exec.Command(servers.GatewayBinary(t), append([]string{"browse"}, args...)...)
	cmd.Env = append(os.Environ(), "PLANT_TOKEN=sesame")
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "error: " + string(output)
	}
	return string(output)
}
