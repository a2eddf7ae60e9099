package disk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
)

// blockSize is that of GRUB's environment. All of a State lies in its first sector, which is written whole or not at all.
const blockSize = 1024

// StateOffset is where in the Choice partition the content of its file lies.
const StateOffset = 4096

// State decides how the box boots next.
type State struct {
	Good Slot
	// Trial, if set, is booted once: GRUB clears it first.
	Trial Slot
	// Fresh says that the data partition is still to be grown and formatted.
	Fresh bool
}

// Bytes returns the state as a GRUB environment block.
func (s State) Bytes() []byte {
	text := fmt.Appendf(nil, "# GRUB Environment Block\ngood=%s\ntrial=%s\nfresh=%t\n", s.Good, s.Trial, s.Fresh)
	return append(text, bytes.Repeat([]byte("#"), blockSize-len(text))...)
}

// ReadState reads the Choice partition. Like GRUB, it takes a garbled one to mean slot A.
func ReadState(device string) (State, error) {
	state := State{Good: A}
	file, err := os.Open(device)
	if err != nil {
		return state, err
	}
	defer file.Close()
	block := make([]byte, blockSize)
	if _, err := file.ReadAt(block, StateOffset); err != nil {
		return state, err
	}
	for line := range strings.SplitSeq(string(block), "\n") {
		switch _, value, _ := strings.Cut(line, "="); line {
		case "good=a", "good=b":
			state.Good = Slot(value)
		case "trial=a", "trial=b":
			state.Trial = Slot(value)
		case "fresh=true":
			state.Fresh = true
		}
	}
	return state, nil
}

// ChangeState returns once the change is on the disk.
func ChangeState(device string, change func(*State)) error {
	state, err := ReadState(device)
	if err != nil {
		return err
	}
	change(&state)
	file, err := os.OpenFile(device, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(state.Bytes(), StateOffset)
	return errors.Join(err, file.Sync(), file.Close())
}
