// Package deb builds the gateway's Debian package.
package deb

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"gateway/packaging/tool"
)

//go:embed files control
var embedded embed.FS

// Needs are the programs that Write runs.
var Needs = tool.Needs{"dpkg-deb": "dpkg"}

// Files are the service's unit and rules, which the appliance uses too.
func Files() fs.FS { return folder("files") }

func folder(name string) fs.FS {
	files, _ := fs.Sub(embedded, name) // the names are valid
	return files
}

// Package is what varies among packages.
type Package struct {
	// Version and Arch are written as Debian does.
	Version, Arch string
	// Binary is the path of the gateway.
	Binary  string
	Notices string
	Built   time.Time
}

const control = `Package: gateway
Version: %s
Architecture: %s
Maintainer: The gateway project
Installed-Size: %d
Depends: init-system-helpers, systemd | systemd-sysusers
Recommends: ca-certificates
Section: net
Priority: optional
Description: edge gateway for MQTT, OPC UA and AAS
 Collects data from machines, runs rules and models on it, buffers it on disk,
 and delivers it to InfluxDB and Asset Administration Shells.
`

// Write builds the package.
func (p Package) Write(path string) error {
	dir, err := os.MkdirTemp("", "gateway-deb")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary, err := os.Stat(p.Binary)
	if err != nil {
		return err
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	err = errors.Join(
		os.CopyFS(dir, Files()), os.CopyFS(in("DEBIAN"), folder("control")), tool.Run("install", "-D", p.Binary, in("usr/bin/gateway")),
		os.MkdirAll(in("usr/share/doc/gateway"), 0o755), os.WriteFile(in("usr/share/doc/gateway/copyright"), []byte(p.Notices), 0o644),
		os.WriteFile(in("DEBIAN/control"), fmt.Appendf(nil, control, p.Version, p.Arch, (binary.Size()+int64(len(p.Notices)))>>10), 0o644),
		filepath.WalkDir(dir, setMode))
	if err != nil {
		return err
	}
	// Every dpkg reads gzip.
	build := exec.Command("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", dir, path)
	build.Env = append(os.Environ(), fmt.Sprint("SOURCE_DATE_EPOCH=", p.Built.Unix()))
	_, err = tool.Output(build)
	return err
}

// setMode keeps the builder's umask out of the package.
func setMode(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	if parent := filepath.Base(filepath.Dir(path)); entry.IsDir() || parent == "bin" || parent == "DEBIAN" && strings.HasPrefix(entry.Name(), "p") {
		return os.Chmod(path, 0o755)
	}
	return os.Chmod(path, 0o644)
}
