package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gateway/internal/durable"
	"gateway/packaging/box/drop"
	"gateway/packaging/box/slots"
	"gateway/packaging/disk"
	"gateway/packaging/tool"
)

// storage is the disk that the box has booted from.
type storage struct {
	name   string
	booted disk.Slot
}

func findStorage() (s storage, err error) {
	var root unix.Stat_t
	if err := unix.Stat("/", &root); err != nil {
		return s, err
	}
	device := uint64(root.Dev) //nolint:unconvert // its type differs among platforms
	partition, err := filepath.EvalSymlinks(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(device), unix.Minor(device)))
	s = storage{name: "/dev/" + filepath.Base(filepath.Dir(partition)), booted: disk.A}
	if filepath.Base(partition) == filepath.Base(s.device(disk.SlotB)) {
		s.booted = disk.B
	}
	return s, err
}

// device names a partition as the kernel does: sda1, but mmcblk0p1.
func (s storage) device(partition int) string {
	if strings.TrimRight(s.name, "0123456789") != s.name {
		return fmt.Sprint(s.name, "p", partition)
	}
	return fmt.Sprint(s.name, partition)
}

func (s storage) slots() (*slots.Slots, error) {
	all := &slots.Slots{Device: s.device, Booted: s.booted, RecordPath: ownDir + "/update.json", KeysDir: destination.KeysDir()}
	return all, durable.ReadJSON(releasePath, &all.Release)
}

const noPrograms = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC | unix.MS_NOATIME

// mountData grows and formats a fresh data partition, and repairs any other. One that is beyond repair is left as it is.
func (s storage) mountData() error {
	state, err := disk.ReadState(s.device(disk.Choice))
	if err != nil {
		return err
	}
	data := s.device(disk.Data)
	if state.Fresh {
		if err := s.format(); err != nil {
			return err
		}
	} else if check("-p", data) != nil {
		announce("The data partition is damaged, and is being repaired.\n")
		if err := check("-fy", data); err != nil {
			return err
		}
	}
	return unix.Mount(data, "/var", "ext4", noPrograms, "errors=panic")
}

func check(how, device string) error {
	err := tool.Run("e2fsck", how, device)
	// Below 4, the status says that errors were corrected.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() < 4 {
		return nil
	}
	return err
}

func (s storage) format() error {
	number := strconv.Itoa(disk.Data)
	if err := tool.Feed(",+", "sfdisk", "--force", "--no-reread", "--no-tell-kernel", "--wipe=never", "-N", number, s.name); err != nil {
		return err
	}
	if err := tool.Run("partx", "--update", "--nr", number, s.name); err != nil {
		return err
	}
	// Fast commits have corrupted bbolt files, and discarding a whole card can take minutes.
	if err := tool.Run("mke2fs", "-qF", "-t", "ext4", "-b", "4096", "-O", "^fast_commit", "-E", "nodiscard", "-m", "2", "-L", "gateway-data", s.device(disk.Data)); err != nil {
		return err
	}
	return s.setFresh(false)
}

func (s storage) setFresh(fresh bool) error {
	return disk.ChangeState(s.device(disk.Choice), func(state *disk.State) { state.Fresh = fresh })
}

// withCard mounts the FAT partition only for a moment, so that the plug can be pulled at almost any time.
func (s storage) withCard(use func() error) error {
	if err := unix.Mount(s.device(disk.Drop), cardDir, "vfat", noPrograms, "utf8,umask=077"); err != nil {
		return fmt.Errorf("the card's FAT partition cannot be read, and needs formatting as FAT32: %w", err)
	}
	return errors.Join(use(), unix.Unmount(cardDir, 0))
}

// resetIfAsked erases nothing unless the request can be removed, or it would do so at every start.
func (s storage) resetIfAsked(card *drop.Card) error {
	if !card.Has(drop.ResetFile) {
		return nil
	}
	if err := s.setFresh(true); err != nil {
		return err
	}
	if err := card.Remove(drop.ResetFile); err != nil {
		return errors.Join(err, s.setFresh(false))
	}
	announce("Factory reset: erasing the data partition.\n")
	_ = tool.Run("blkdiscard", "--force", s.device(disk.Data)) // not every card can
	return nil
}

func (s storage) writeStatus(text string) error {
	return s.withCard(func() error {
		path := filepath.Join(cardDir, drop.StatusFile)
		if before, _ := os.ReadFile(path); string(before) == text {
			return nil
		}
		return os.WriteFile(path, []byte(text), 0o600)
	})
}
