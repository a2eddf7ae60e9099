package ml

import (
	"slices"
	"testing"

	"gateway/internal/spec"
)

func TestDescribe(t *testing.T) {
	for path, want := range map[string]Description{
		"corpus/keras2_lstm/model.h5":              {Features: 2, Steps: 16},
		"corpus/onnx_pytorch_mlp_logit/model.onnx": {Features: 5, Steps: 1, Plain: true},
		"exports/table_one_hot.onnx":               {Features: 4, Steps: 1, Names: []string{"Air_temperature__K_", "torque", "type", "line"}},
	} {
		path = "testdata/" + path
		got, err := Describe(spec.File{Path: path, Data: readFile(t, path)}, Options{})
		if err != nil || got.Features != want.Features || got.Steps != want.Steps || got.Plain != want.Plain || !slices.Equal(got.Names, want.Names) {
			t.Errorf("%s: got %+v, %v", path, got, err)
		}
	}
}
