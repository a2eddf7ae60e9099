package ml

import (
	"bytes"
	"path/filepath"
	"slices"

	"gateway/internal/spec"
)

// otherFormat recognises the files that are most often mistaken for a model that can run.
func otherFormat(file spec.File) string {
	start := file.Data[:min(len(file.Data), 512)]
	at := func(offset int, mark string) bool {
		return bytes.HasPrefix(start[min(len(start), offset):], []byte(mark))
	}
	has := func(mark string) bool { return bytes.Contains(bytes.ToLower(start), []byte(mark)) }
	switch {
	case at(0, "version https://git-lfs"):
		return ", but a Git LFS pointer: fetch the model with `git lfs pull`"
	case at(0, "\x80") || slices.Contains([]string{".pkl", ".pickle", ".joblib"}, filepath.Ext(file.Path)):
		return ", but a pickle, which only Python can run: convert it to ONNX with skl2onnx or onnxmltools"
	case at(0, "tree\n") || at(0, "tree\r\n") || at(0, "{") && has("learner"):
		return ", but XGBoost's or LightGBM's own format: convert it to ONNX with onnxmltools"
	case at(4, "TFL3"):
		return ", but TensorFlow Lite: use the file that model.save() writes"
	case at(0, "\x1f\x8b") || at(257, "ustar"):
		return ", but an archive: unpack it"
	case has("<!doctype html") || has("<html"):
		return ", but a web page: download the file itself"
	case at(1, "HDF") || at(0, "\uFFFDHDF"):
		return ", but one that was damaged by being copied as text: copy it as a binary file"
	}
	return ": use a .keras, .h5 or .onnx file"
}
