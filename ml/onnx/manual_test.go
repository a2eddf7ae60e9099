package onnx

import (
	"maps"
	"os"
	"regexp"
	"testing"
)

func TestTheManualListsEveryOperator(t *testing.T) {
	manual, err := os.ReadFile("../../docs/models.md")
	if err != nil {
		t.Fatal(err)
	}
	all := maps.Clone(standard)
	maps.Copy(all, traditional)
	for name := range all {
		if !regexp.MustCompile(`[|,] ` + name + `(,| \|)`).Match(manual) {
			t.Errorf("%s is not listed", name)
		}
	}
}
