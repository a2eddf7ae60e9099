package ml

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"gateway/internal/spec"
	"gateway/ml/graph"
)

// externalFiles reads the weights that an ONNX model keeps beside itself.
type externalFiles struct {
	dir      string
	contents map[string][]byte
	size     int64
	// digests stand for the contents once the model is loaded.
	digests [][]byte
}

func (x *externalFiles) read(name string) ([]byte, error) {
	if data, ok := x.contents[name]; ok {
		return data, nil
	}
	data, err := x.readInside(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("its weights are in %q, which is missing: copy that file into the model's folder", name)
	}
	if err != nil {
		return nil, fmt.Errorf("its weights in %q cannot be read: %w", name, err)
	}
	digest := sha256.Sum256(data)
	x.contents[name], x.digests = data, append(x.digests, digest[:])
	return data, nil
}

// readInside follows no path or link that leaves the model's folder.
func (x *externalFiles) readInside(name string) ([]byte, error) {
	root, err := os.OpenRoot(x.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	if x.size += info.Size(); x.size > spec.MaxFileSize {
		return nil, fmt.Errorf("%w: the limit is %d MB", graph.ErrTooLarge, spec.MaxFileSize>>20)
	}
	return root.ReadFile(name)
}
