// Package tool runs other programs, with errors that say what they complained of.
package tool

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Run runs a program to its end.
func Run(name string, args ...string) error {
	_, err := Output(exec.Command(name, args...))
	return err
}

// Feed runs a program with input on its standard input.
func Feed(input, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdin = strings.NewReader(input)
	_, err := Output(cmd)
	return err
}

// Output runs a command and returns its standard output.
func Output(cmd *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		return string(output), &Error{Program: filepath.Base(cmd.Path), Cause: err, Said: strings.TrimSpace(complaint.String() + string(output))}
	}
	return string(output), nil
}

// Error is a program's failure.
type Error struct {
	Program, Said string
	Cause         error
}

func (e *Error) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %v: %s", e.Program, e.Cause, e.Said), ": ")
}

func (e *Error) Unwrap() error { return e.Cause }

// Needs maps programs to the Debian packages that have them.
type Needs map[string]string

// Check says how to install the programs that are missing.
func (n Needs) Check() error {
	var packages []string
	for program, pkg := range n {
		if _, err := exec.LookPath(program); err != nil {
			packages = append(packages, pkg)
		}
	}
	if packages == nil {
		return nil
	}
	slices.Sort(packages)
	return fmt.Errorf("some programs are not on PATH (which needs /usr/sbin too): run `apt-get install %s`", strings.Join(slices.Compact(packages), " "))
}
