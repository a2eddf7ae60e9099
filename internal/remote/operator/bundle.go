package operator

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gateway/config"
	"gateway/internal/engine"
	"gateway/internal/remote"
	"gateway/internal/spec"
)

// Bundle is the content of each file, by its path.
type Bundle map[string][]byte

var (
	hiddenOrBackup = regexp.MustCompile(`^\.|~$|\.(bak|orig)$`)
	secretKey      = regexp.MustCompile(`\Auntrusted comment: .*secret key|-----BEGIN [A-Z ]*PRIVATE KEY-----`)
	fileReference  = regexp.MustCompile(`\$\{file:([^{}\n]*)\}`)
	withDefault    = regexp.MustCompile(`\$\{[^{}]*:-[^{}]+\}`)
	urlPassword    = regexp.MustCompile(`^\w+://[^/:@]*:([^/]+)@`)
)

// ReadBundle reads a folder, but for hidden files, editors' backups and what must stay where it is. leftOut names the latter, each with the reason.
func ReadBundle(dir string) (bundle Bundle, leftOut []string, err error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, nil, fmt.Errorf("%s is a file; name the folder that holds %s and the files that it needs", dir, remote.ConfigFile)
	}
	if _, err := config.ReadText(filepath.Join(dir, remote.ConfigFile)); err != nil {
		return nil, nil, err
	}
	r := reader{dir: dir, bundle: Bundle{}, secretFiles: secretFiles(dir)}
	err = r.read("")
	return r.bundle, r.leftOut, err
}

// secretFiles are those whose content the configuration takes as a variable.
func secretFiles(dir string) (paths []string) {
	for _, name := range []string{remote.ConfigFile, remote.BrokerFile, config.BoxFile} {
		text, _ := config.ReadText(filepath.Join(dir, name)) // only the first has to exist
		for _, match := range fileReference.FindAllSubmatch(text, -1) {
			paths = append(paths, spec.Resolve(dir, strings.TrimSpace(string(match[1]))))
		}
	}
	return paths
}

type reader struct {
	dir                  string
	secretFiles, leftOut []string
	bundle               Bundle
	size                 int64
}

// read follows links, so that bundles can share a model.
func (r *reader) read(folder string) error {
	entries, err := os.ReadDir(filepath.Join(r.dir, folder))
	for _, entry := range entries {
		if err == nil && !hiddenOrBackup.MatchString(entry.Name()) {
			err = r.take(filepath.Join(folder, entry.Name()))
		}
	}
	return err
}

func (r *reader) take(name string) error {
	path := filepath.Join(r.dir, name)
	leaveOut := func(reason string) error {
		r.leftOut = append(r.leftOut, name+" "+reason)
		return nil
	}
	if config.BelongsToBox(name) || slices.Contains(r.secretFiles, path) {
		return leaveOut("is each box's own")
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir() && isDataFolder(path):
		return leaveOut("is a gateway's data folder")
	case info.IsDir():
		return r.read(name)
	case !info.Mode().IsRegular():
		return leaveOut("is not a file")
	case r.size+info.Size() > remote.MaxBundleSize || len(r.bundle) == remote.MaxFiles:
		return fmt.Errorf("%s is too large for a bundle, which holds at most %d files and %d MB", r.dir, remote.MaxFiles, remote.MaxBundleSize>>20)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	const header = 16 << 10
	if secretKey.Match(content[:min(len(content), header)]) {
		return leaveOut("holds a secret key")
	}
	r.bundle[filepath.ToSlash(name)], r.size = content, r.size+int64(len(content))
	return nil
}

func isDataFolder(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "history", "versions.json"))
	return err == nil
}

// CheckSecrets refuses a password that is written out, since the broker and every box would get it.
func (b Bundle) CheckSecrets(dir string) (failures error) {
	for _, name := range slices.Sorted(maps.Keys(b)) {
		if name != remote.BrokerFile && filepath.Base(name) != remote.ConfigFile {
			continue
		}
		text, _ := config.DecodeText(b[name]) // Check reports what cannot be read
		root, _ := spec.Parse(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil)
		var mistakes []spec.Mistake
		if root != nil && name == remote.BrokerFile {
			mistakes = writtenSecrets(root)
		} else if root != nil {
			mistakes = slices.Concat(writtenSecrets(root.Child("sources")), writtenSecrets(root.Child("sinks")))
		}
		if len(mistakes) > 0 {
			failures = errors.Join(failures, &config.Error{Path: filepath.Join(dir, name), Mistakes: mistakes})
		}
	}
	return failures
}

func writtenSecrets(node *spec.Node) (mistakes []spec.Mistake) {
	if node == nil || node.Key != nil && (node.Key.Text == "fields" || node.Key.Text == "types") {
		return nil
	}
	secret := ""
	if match := urlPassword.FindStringSubmatch(node.Written); match != nil {
		secret = match[1]
	} else if node.Key != nil && config.NamesSecret(node.Key.Text) {
		secret = node.Written
	}
	if secret != "" && !strings.Contains(secret, "${") || withDefault.MatchString(secret) {
		mistakes = append(mistakes, node.Mistakef("a secret would travel with the bundle; write ${NAME} here, and give each box the value under `secrets` in its %s", config.BoxFile))
	}
	for _, child := range node.Children {
		mistakes = append(mistakes, writtenSecrets(child)...)
	}
	return mistakes
}

// Check finds the mistakes that every box would. Those that a box's own variables or files may mend are left to it.
func Check(dir string, catalog config.Catalog) error {
	path := filepath.Join(dir, remote.ConfigFile)
	text, err := config.ReadText(path)
	if err != nil {
		return err
	}
	cfg, err := config.Parse(path, text, config.Options{Catalog: catalog})
	if err != nil {
		return err
	}
	lines := strings.Split(string(text), "\n")
	upToTheBox := func(m spec.Mistake) bool {
		return strings.Contains(m.Message, "variable") || strings.Contains(m.Message, "there is no file") ||
			m.Line > 0 && m.Line <= len(lines) && strings.Contains(lines[m.Line-1], "${")
	}
	// Building steps whose neighbours could not be decoded would only add mistakes that follow from that.
	undecoded := func(p *config.Pipeline) bool {
		return slices.ContainsFunc(p.Steps, func(s *config.Step) bool { return s.Settings == nil })
	}
	if err = cfg.Err(); !slices.ContainsFunc(cfg.Pipelines, undecoded) {
		err = engine.Check(cfg)
	}
	if found, ok := errors.AsType[*config.Error](err); ok {
		if found.Mistakes = slices.DeleteFunc(found.Mistakes, upToTheBox); len(found.Mistakes) == 0 {
			return nil
		}
	}
	return err
}
