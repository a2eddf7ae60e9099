package manual

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gateway/config"
	"gateway/internal/catalog"
	"gateway/internal/engine"
	"gateway/test/servers"
)

var (
	variable = regexp.MustCompile(`\$\{(\w+)\}`)
	fileName = regexp.MustCompile(`[ \[]([\w/-]+)(\.(?:pem|key|h5|keras|js|csv))\b|\$\{file:([\w./-]+)\}`)
	// The files that name a fleet's broker are run by test/fleet.
	brokerFile = regexp.MustCompile(`(?m)^url:`)
	// A piece of a configuration may name the parts that it leaves out.
	leftOut = regexp.MustCompile(`^there is no (source|sink)`)
)

// standIns sets each variable and writes each file that a block names.
func standIns(t *testing.T, page Page, block Block) (dir string) {
	for _, match := range variable.FindAllStringSubmatch(block.Text, -1) {
		t.Setenv(match[1], "value")
	}
	dir, credentials := t.TempDir(), t.TempDir()
	if err := servers.WriteCertificate(credentials); err != nil {
		t.Fatal(err)
	}
	certificate, _ := os.ReadFile(filepath.Join(credentials, "cert.pem"))
	key, _ := os.ReadFile(filepath.Join(credentials, "key.pem"))
	contents := map[string]string{
		"": "secret", ".pem": string(certificate), ".key": string(key), ".csv": "machine,product,hall\npress-7,a,north\n",
		".h5": read(t, "ml/testdata/corpus/keras2_sequential_dense/model.h5"), ".keras": read(t, "ml/testdata/exports/failure.keras"),
	}
	for _, script := range page.Blocks("js") {
		contents[".js"] = script.Text
	}
	for _, match := range fileName.FindAllStringSubmatch(block.Text, -1) {
		path := filepath.Join(dir, match[1]+match[2]+match[3])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(contents[match[2]]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func completed(text string) string {
	if strings.HasPrefix(text, "- ") {
		return "pipelines:\n  p:\n    from: s\n    steps:\n      " + strings.ReplaceAll(text, "\n", "\n      ")
	}
	return text
}

func TestConfigurationsPassTheCheck(t *testing.T) {
	for _, page := range Pages(t, root) {
		for _, block := range page.Blocks("yaml") {
			if brokerFile.MatchString(block.Text) {
				continue
			}
			t.Run(block.Place, func(t *testing.T) {
				path := filepath.Join(standIns(t, page, block), "gateway.yaml")
				cfg, err := config.Parse(path, []byte(completed(block.Text)), config.Options{Catalog: catalog.All})
				if err != nil {
					t.Fatal(err)
				}
				mistaken, _ := errors.AsType[*config.Error](engine.Check(cfg))
				if mistaken == nil {
					return
				}
				for _, mistake := range mistaken.Mistakes {
					if part := leftOut.FindStringSubmatch(mistake.Message); part == nil || strings.Contains(block.Text, part[1]+"s:") {
						t.Error(mistake)
					}
				}
			})
		}
	}
}
