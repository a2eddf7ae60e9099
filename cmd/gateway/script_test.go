package main

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"gateway": main}) }

func TestScripts(t *testing.T) {
	if testing.Short() {
		t.Skip("the scripts start the binary, which an emulated test cannot")
	}
	testscript.Run(t, testscript.Params{Dir: "testdata"})
}

func TestCases(t *testing.T) {
	cases, _ := filepath.Glob("../../test/cases/*")
	var output bytes.Buffer
	cmd := rootCommand()
	cmd.SetOut(&output)
	cmd.SetArgs(append([]string{"test"}, cases...))
	if err := cmd.Execute(); err != nil {
		t.Errorf("%v\n%s", err, &output)
	}
}

func TestEveryCommandShowsAnExample(t *testing.T) {
	for _, cmd := range rootCommand().Commands() {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.Name())
		}
	}
}
