package main

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gateway/internal/appliance"
	"gateway/internal/durable"
	"gateway/packaging/box/drop"
	"gateway/packaging/disk"
	"gateway/packaging/tool"
)

const (
	// longestBoot leaves time to repair a large, slow card. systemd's watchdog takes over from there.
	longestBoot = 30 * time.Minute
	// retryAfter keeps a box that cannot start from wearing out its card.
	retryAfter = 2 * time.Minute
	systemd    = "/usr/lib/systemd/systemd"
)

var destination = drop.Box{ConfigDir: storedConfigDir, OwnDir: ownDir, Owner: gatewayID, Check: checkConfiguration, SetPassword: setPassword}

// boot runs before systemd, which needs the box's identity from its start. When it returns, the kernel restarts the box.
func boot() error {
	time.AfterFunc(longestBoot, func() { os.Exit(1) })
	if err := errors.Join(os.Setenv("PATH", "/usr/sbin:/usr/bin"), os.MkdirAll(cardDir, 0o755)); err != nil {
		return err
	}
	s, err := findStorage()
	if err != nil {
		return err
	}
	if err := prepare(s); err != nil {
		text := fmt.Sprintf("NOTHING IS BEING COLLECTED, because the data partition cannot be used:\n%v\n"+
			"The box keeps trying. To erase all that it holds, put an empty file called %s on the card.\n", err, drop.ResetFile)
		announce(text)
		err = errors.Join(err, s.writeStatus(text))
		time.Sleep(retryAfter)
		return err
	}
	return syscall.Exec(systemd, []string{systemd}, nil)
}

// prepare fails only without a data partition. All other trouble goes into the status.
func prepare(s storage) error {
	_ = tool.Run("fsck.fat", "-a", s.device(disk.Drop)) // mounting shows whether that helped
	var mounted bool
	var failure error
	mistakes := s.withCard(func() error {
		card, err := drop.Open(cardDir)
		err = errors.Join(err, s.resetIfAsked(card))
		if mounted, failure = true, mountAll(s); failure != nil {
			return err
		}
		return errors.Join(err, guardConfiguration(s), destination.Take(card))
	})
	if !mounted {
		if failure = mountAll(s); failure == nil {
			mistakes = errors.Join(mistakes, guardConfiguration(s))
		}
	}
	if failure == nil {
		failure = bind(storedConfigDir, configDir)
	}
	if failure != nil {
		return failure
	}
	if mistakes = errors.Join(mistakes, identify(), configure(s)); mistakes != nil {
		return os.WriteFile(mistakesPath, []byte(mistakes.Error()), 0o600)
	}
	return nil
}

func mountAll(s storage) error {
	if err := s.mountData(); err != nil {
		return err
	}
	var err error
	for _, dir := range []string{"/var/lib/systemd", "/var/log/journal", "/var/tmp"} {
		err = errors.Join(err, os.MkdirAll(dir, 0o755))
	}
	for dir, owner := range map[string]int{ownDir: 0, dataDir: gatewayID, storedConfigDir: gatewayID} {
		err = errors.Join(err, os.MkdirAll(dir, 0o700), os.Chown(dir, owner, owner))
	}
	// systemd would set the clock to the last time that it saved, and events would be stamped with that.
	for _, dir := range []string{"/var/lib/systemd", "/var/tmp", "/tmp"} {
		err = errors.Join(err, unix.Mount("tmpfs", dir, "tmpfs", noPrograms, "size=10%"))
	}
	return err
}

// guardConfiguration sees to it that a fallback finds a configuration that it can run.
func guardConfiguration(s storage) error {
	all, err := s.slots()
	state, stateErr := all.State()
	switch err = errors.Join(err, stateErr); {
	case err != nil:
		return err
	case state.OnTrial:
		return destination.Remember()
	case all.Last().Slot != all.Booted:
		return destination.GoBack()
	}
	return destination.Forget()
}

func bind(from, to string) error { return unix.Mount(from, to, "", unix.MS_BIND, "") }

// identify gives the box the id that it drew at its first boot, and the name that it last had.
func identify() error {
	const idPath, idLength = ownDir + "/machine-id", 16
	if id, _ := os.ReadFile(idPath); len(id) != 2*idLength+1 {
		id = make([]byte, idLength)
		rand.Read(id)
		if err := errors.Join(durable.WriteFile(idPath, []byte(hex.EncodeToString(id)+"\n")), os.Chmod(idPath, 0o444)); err != nil {
			return err
		}
	}
	name, _ := os.ReadFile(hostnamePath) // a new box has none
	return errors.Join(bind(idPath, "/etc/machine-id"), unix.Sethostname([]byte(appliance.Hostname(string(name)))))
}

// configure writes the network's settings and the daemon's environment.
func configure(s storage) error {
	all, err := s.slots()
	secrets, secretsErr := destination.Secrets()
	err = errors.Join(err, secretsErr, all.Settle())
	secrets[appliance.SocketVariable] = runDir + "/socket"
	if last := all.Last(); last.Outcome == appliance.Pending {
		secrets[appliance.FormatVariable] = strconv.Itoa(last.Before.Format)
	}
	err = errors.Join(err, os.WriteFile(runDir+"/environment", []byte(secrets.EnvironmentFile()), 0o600))
	for name, text := range destination.Settings().SystemdFiles() {
		path := filepath.Join("/run/systemd", name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	return err
}

// asGateway runs a program without privileges, and makes an error of just what it says.
func asGateway(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: gatewayID, Gid: gatewayID}}
	_, err := tool.Output(cmd)
	if failure, ok := errors.AsType[*tool.Error](err); ok && failure.Said != "" {
		return errors.New(strings.ReplaceAll(failure.Said, configDir+"/", ""))
	}
	return err
}

// checkConfiguration sees the folder where it will be, since a configuration may name its files by their whole paths.
func checkConfiguration(dir string, secrets drop.Secrets) error {
	if err := bind(dir, configDir); err != nil {
		return err
	}
	check := exec.Command("/usr/bin/gateway", "check")
	check.Env = secrets.Environ()
	return errors.Join(asGateway(check), unix.Unmount(configDir, 0))
}

func setPassword(password string) error {
	cmd := exec.Command(self, "password")
	cmd.Stdin = strings.NewReader(password)
	return asGateway(cmd)
}
