//go:build linux

package main

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"gateway/test/servers/process"
)

//go:embed settings
var settingsFiles embed.FS

// A subject is a program in one set-up. It runs in a folder that holds its rendered settings.
type subject struct {
	name    string
	program string // names its flag, and its folder under settings/
	args    []string
	folders []string // that the program expects to find
	onDisk  bool     // a peer with its disk buffer on
	binary  string
}

var knownSubjects = []subject{
	{name: "gateway", program: "gateway", args: []string{"run", "-c", "gateway.yaml", "--data", "data"}},
	{name: "telegraf", program: "telegraf", args: []string{"--config", "telegraf.conf"}},
	{name: "telegraf-disk", program: "telegraf", args: []string{"--config", "telegraf.conf"}, folders: []string{"buffer"}, onDisk: true},
	{name: "ekuiper", program: "ekuiper", args: []string{"-loadFileType", "relative"}, folders: []string{"log", "plugins"}},
}

func (s subject) isPeer() bool { return s.program != "gateway" }

// chooseSubjects leaves the gateway's binary empty if it is still to be built.
func chooseSubjects(list string, binaries map[string]*string) ([]subject, error) {
	var names []string
	for _, s := range knownSubjects {
		if !s.isPeer() || *binaries[s.program] != "" {
			names = append(names, s.name)
		}
	}
	if list != "" {
		names = strings.Split(list, ",")
	}
	var chosen []subject
	for _, name := range names {
		i := slices.IndexFunc(knownSubjects, func(s subject) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown subject %q: try -help", name)
		}
		s := knownSubjects[i]
		if given := *binaries[s.program]; given != "" {
			found, err := exec.LookPath(given)
			if err != nil {
				return nil, fmt.Errorf("-%s: %w", s.program, err)
			}
			if s.binary, err = filepath.Abs(found); err != nil {
				return nil, err
			}
		} else if s.isPeer() {
			return nil, fmt.Errorf("subject %s needs -%s with its binary", name, s.program)
		}
		chosen = append(chosen, s)
	}
	return chosen, nil
}

// settings is what the templates see.
type settings struct {
	Task     task
	Broker   string
	Endpoint string
	MQTT311  bool
	// Authority is the file that vouches for a broker with TLS.
	Authority                  string
	OnDisk                     bool
	HotAbove, HotEvents, Rules int
	HighAbove                  float64
	ports                      []process.Port
}

// FreePort reserves a port until releasePorts.
func (s *settings) FreePort() (int, error) {
	port, err := s.reserve()
	return port.Number, err
}

func (s *settings) reserve() (process.Port, error) {
	port, err := process.ReservePort()
	if err == nil {
		s.ports = append(s.ports, port)
	}
	return port, err
}

func (s *settings) releasePorts() {
	for _, port := range s.ports {
		port.Release()
	}
}

// install renders the subject's settings into dir.
func (s subject) install(dir string, values *settings) error {
	for _, folder := range s.folders {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return err
		}
	}
	root := path.Join("settings", s.program)
	return fs.WalkDir(settingsFiles, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(dir, strings.TrimSuffix(strings.TrimPrefix(name, root), ".tmpl"))
		if entry.IsDir() {
			return os.MkdirAll(target, 0o700)
		}
		text, err := render(name, values)
		if err != nil {
			return err
		}
		return os.WriteFile(target, []byte(text), 0o600)
	})
}

func render(name string, values *settings) (string, error) {
	t := template.New("")
	execute := func(part string) (string, error) {
		var text strings.Builder
		err := t.ExecuteTemplate(&text, part, values)
		return text.String(), err
	}
	// eKuiper wants each rule as JSON inside a JSON string.
	t.Funcs(template.FuncMap{"quoted": func(part string) (string, error) {
		text, err := execute(part)
		return strconv.Quote(text), err
	}})
	if _, err := t.ParseFS(settingsFiles, name); err != nil {
		return "", err
	}
	return execute(path.Base(name))
}
