package hdf5

import (
	"os"
	"testing"
)

// readAll reads every group, attribute and dataset that it can reach, and counts the numbers.
func readAll(o *Object, depth int) (numbers int) {
	for _, name := range []string{"model_config", "layer_names", "weight_names", "name"} {
		_, _ = o.Texts(name)
	}
	if _, values, err := o.Numbers(); err == nil {
		return len(values)
	}
	if _, err := o.Child(""); err != nil || depth == 8 {
		return 0
	}
	for name := range o.children {
		if child, err := o.Child(name); err == nil {
			numbers += readAll(child, depth+1)
		}
	}
	return numbers
}

func FuzzReader(f *testing.F) {
	for _, name := range []string{"corpus/keras23_h5py2_dense/model.h5", "corpus/refuse_weights_only/model.h5", "exports/keras3_umlauts.h5"} {
		data, err := os.ReadFile("../testdata/" + name)
		if err != nil {
			f.Fatal(err)
		}
		if root, err := Open(data); err != nil || readAll(root, 0) == 0 {
			f.Fatalf("%s yields no numbers: %v", name, err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if root, err := Open(data); err == nil {
			if numbers := readAll(root, 0); numbers > 8*len(data)+1<<20 {
				t.Errorf("%d bytes yield %d numbers", len(data), numbers)
			}
		}
	})
}
