package daemon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gateway/internal/web"
)

// These files of the data folder tell commands where the daemon listens, and let them in.
const (
	addressFile = "address"
	tokenFile   = "token"
)

// advertise needs no sync, since what both files say ends with the daemon.
func advertise(dataDir string, client web.Client) error {
	return errors.Join(overwrite(filepath.Join(dataDir, tokenFile), client.Token), overwrite(filepath.Join(dataDir, addressFile), client.Address))
}

func withdraw(dataDir string) {
	_ = advertise(dataDir, web.Client{Address: "\n", Token: "\n"}) // if they stay, nobody answers at the address
}

// overwrite never gives up a file's room, so that commands find a daemon that has started on a full disk.
func overwrite(path, text string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(text), 0)
	return errors.Join(err, file.Truncate(int64(len(text))), file.Close())
}

// ClientOf returns a client of the daemon that runs on a data folder.
func ClientOf(dataDir string) (web.Client, error) {
	address, addressErr := os.ReadFile(filepath.Join(dataDir, addressFile))
	token, tokenErr := os.ReadFile(filepath.Join(dataDir, tokenFile))
	switch err := errors.Join(addressErr, tokenErr); {
	case errors.Is(err, fs.ErrPermission):
		return web.Client{}, fmt.Errorf("%s belongs to another user; run this as that user, or with sudo", dataDir)
	case err != nil || len(bytes.TrimSpace(address)) == 0:
		return web.Client{}, fmt.Errorf("no gateway is running on %s", dataDir)
	}
	return web.Client{Address: strings.TrimSpace(string(address)), Token: strings.TrimSpace(string(token))}, nil
}

// Instance is a running daemon.
type Instance struct {
	ConfigPath string `json:"config"`
	DataDir    string `json:"data"`
}

// claim locks the data folder, also while no engine does, and lists the daemon among the user's.
func claim(options Options) (release func(), err error) {
	if err := os.MkdirAll(options.DataDir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(options.DataDir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		folder.Close()
		return nil, fmt.Errorf("another gateway is running on %s; stop it, or give this one its own folder with --data", options.DataDir)
	}
	unlist, err := list(options)
	if err != nil {
		options.Log.Debug("`gateway status` will need --data to find this gateway", "cause", err)
	}
	return func() { unlist(); folder.Close() }, nil
}

// instancesDir holds a file for each of the user's daemons, which is locked for as long as that runs.
func instancesDir() (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprint("gateway-", os.Getuid()))
	_ = os.Mkdir(dir, 0o700) // what is there is checked next
	info, err := os.Lstat(dir)
	if err == nil && (info.Mode() != fs.ModeDir|0o700 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid()) {
		err = fmt.Errorf("%s is not this user's alone", dir)
	}
	return dir, err
}

func list(options Options) (unlist func(), err error) {
	dir, err := instancesDir()
	if err != nil {
		return func() {}, err
	}
	Instances() // sweeps up after daemons that were killed
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return func() {}, err
	}
	configPath, _ := filepath.Abs(options.ConfigPath)
	dataDir, _ := filepath.Abs(options.DataDir)
	return func() { os.Remove(file.Name()); file.Close() },
		errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_EX), json.NewEncoder(file).Encode(Instance{configPath, dataDir}))
}

// Instances lists the daemons that the present user runs.
func Instances() []Instance {
	dir, err := instancesDir()
	if err != nil {
		return nil
	}
	var instances []Instance
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if instance, running := readInstance(filepath.Join(dir, entry.Name())); running {
			instances = append(instances, instance)
		}
	}
	return instances
}

func readInstance(path string) (instance Instance, running bool) {
	file, err := os.Open(path)
	if err != nil {
		return instance, false
	}
	defer file.Close()
	if json.NewDecoder(file).Decode(&instance) != nil {
		return instance, false
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		os.Remove(path)
		return instance, false
	}
	return instance, true
}
