// Package slots installs updates in the spare slot, and decides whether the box keeps them.
package slots

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"gateway/internal/appliance"
	"gateway/internal/durable"
	"gateway/internal/signature"
	"gateway/packaging/disk"
	"gateway/packaging/update"
)

// headSize covers a system's superblock.
const headSize = 4096

// Slots are those of a running box. They are safe for concurrent use.
type Slots struct {
	// Device returns the path of a partition.
	Device  func(partition int) string
	Booted  disk.Slot
	Release update.Release
	// RecordPath and KeysDir are where only root can write.
	RecordPath, KeysDir string

	installing sync.Mutex
}

// Baseline is how the box did before an update. No more is asked of the new version.
type Baseline struct {
	// Format is the newest format of the buffer that the old version reads.
	Format int `json:"buffer_format"`
	Ports  int `json:"ports"`
	// Idle says that the configuration could not run.
	Idle bool `json:"idle"`
	// NoPage says that the page could not listen.
	NoPage bool `json:"no_page"`
}

// Record is the last update.
type Record struct {
	appliance.Update
	Slot   disk.Slot `json:"slot"`
	Before Baseline  `json:"before"`
}

// Last returns the last update. Its Outcome is empty if there was none.
func (s *Slots) Last() (record Record) {
	if durable.ReadJSON(s.RecordPath, &record) != nil {
		return Record{}
	}
	return record
}

// State returns what the box runs.
func (s *Slots) State() (appliance.State, error) {
	choice, err := disk.ReadState(s.Device(disk.Choice))
	state := appliance.State{Version: s.Release.Version, Slot: string(s.Booted), OnTrial: choice.Good != s.Booted}
	if last := s.Last(); last.Outcome != "" {
		state.Last = &last.Update
	}
	return state, err
}

func refuse(format string, args ...any) error {
	return appliance.Refusal("the update is refused, because " + fmt.Sprintf(format, args...))
}

// Install checks an update, writes it to the spare slot, and has the next boot try that.
func (s *Slots) Install(file io.Reader, before Baseline) error {
	if !s.installing.TryLock() {
		return refuse("another is being installed")
	}
	defer s.installing.Unlock()
	switch choice, err := disk.ReadState(s.Device(disk.Choice)); {
	case err != nil:
		return err
	case choice.Good != s.Booted || choice.Trial != "":
		// The spare slot is the one to fall back to.
		return refuse("the last one is still on trial; try again in a few minutes")
	}
	manifest, system, err := s.open(file)
	if err != nil {
		return err
	}
	spare := s.Booted.Other()
	if err := write(s.Device(spare.Partition()), manifest, system); err != nil {
		return err
	}
	before.Format = s.Release.Format
	record := Record{Update: appliance.Update{Version: manifest.Version, Outcome: appliance.Pending}, Slot: spare, Before: before}
	if err := durable.WriteJSON(s.RecordPath, record); err != nil {
		return err
	}
	return disk.ChangeState(s.Device(disk.Choice), func(choice *disk.State) { choice.Trial = spare })
}

func (s *Slots) open(file io.Reader) (manifest update.Manifest, system io.Reader, err error) {
	keys, _ := signature.LoadKeys(s.KeysDir) // one damaged key leaves the others
	if len(keys) == 0 {
		return manifest, nil, refuse("this box trusts no key yet; put your .pub file on its card, and start it again")
	}
	switch manifest, system, err = update.Open(file, keys); {
	case err != nil:
		err = refuse("%v", err)
	case manifest.Arch != s.Release.Arch:
		err = refuse("it is for %s, and this box is %s", manifest.Arch, s.Release.Arch)
	case manifest.Format < s.Release.Format:
		err = refuse("version %s is too old to read this box's buffer", manifest.Version)
	case manifest.Size < headSize || manifest.Size > disk.SlotSize:
		err = refuse("its system has %d bytes, which does not fit a slot", manifest.Size)
	}
	return manifest, system, err
}

// write leaves the slot unbootable until all of it is verified, since GRUB turns to it when the other is damaged.
func write(device string, manifest update.Manifest, system io.Reader) error {
	head := make([]byte, headSize)
	if _, err := io.ReadFull(system, head); err != nil {
		return refuse("the file is incomplete")
	}
	slot, err := os.OpenFile(device, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer slot.Close()
	if err := writeHead(slot, make([]byte, headSize)); err != nil {
		return err
	}
	if _, err := io.Copy(io.NewOffsetWriter(slot, headSize), system); errors.Is(err, io.ErrUnexpectedEOF) {
		return refuse("the file is incomplete")
	} else if err != nil {
		return err
	}
	// Hashing what the card gives back, and not the cache, also finds a card that is worn out.
	if err := errors.Join(slot.Sync(), unix.Fadvise(int(slot.Fd()), 0, 0, unix.FADV_DONTNEED)); err != nil {
		return err
	}
	hash, err := update.Hash(io.MultiReader(bytes.NewReader(head), io.NewSectionReader(slot, headSize, manifest.Size-headSize)))
	if err != nil {
		return err
	}
	if hash != manifest.SHA256 {
		return refuse("what was written is not what was signed; the file was altered or damaged, or the card is failing")
	}
	return writeHead(slot, head)
}

func writeHead(slot *os.File, head []byte) error {
	_, err := slot.WriteAt(head, 0)
	return errors.Join(err, slot.Sync())
}

// Settle runs at boot, and closes the record of a trial that could not do so itself.
func (s *Slots) Settle() error {
	choice, err := disk.ReadState(s.Device(disk.Choice))
	if err != nil || choice.Good != s.Booted {
		return err
	}
	if choice.Trial != "" { // GRUB could not cross it off, and so did not try it
		if err := disk.ChangeState(s.Device(disk.Choice), func(choice *disk.State) { choice.Trial = "" }); err != nil {
			return err
		}
	}
	if s.Last().Slot == s.Booted {
		return s.conclude(appliance.Kept, "")
	}
	return s.conclude(appliance.FellBack, "it did not start, or the box was reset during its trial")
}

// Keep makes the running slot the good one.
func (s *Slots) Keep() error {
	if err := disk.ChangeState(s.Device(disk.Choice), func(choice *disk.State) { choice.Good = s.Booted }); err != nil {
		return err
	}
	return s.conclude(appliance.Kept, "")
}

// GiveUp notes why the running slot failed. The next boot falls back in any case.
func (s *Slots) GiveUp(reason string) error { return s.conclude(appliance.FellBack, reason) }

func (s *Slots) conclude(outcome, reason string) error {
	record := s.Last()
	if record.Outcome != appliance.Pending {
		return nil
	}
	record.Outcome, record.Reason = outcome, reason
	return durable.WriteJSON(s.RecordPath, record)
}
