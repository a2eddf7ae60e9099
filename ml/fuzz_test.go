package ml

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"gateway/internal/spec"
)

// loadAndRun does with any bytes what the step would do, and reports whether they load.
func loadAndRun(data []byte) bool {
	m, err := load(spec.File{Path: "testdata/none/model", Data: data}, Options{Raw: true})
	if err == nil {
		m.Run(m.Batch())
		m.Prediction(m.Batch() - 1)
	}
	return err == nil
}

func modelFiles(extension string) []string {
	corpus, _ := filepath.Glob("testdata/corpus/*/*" + extension)
	exports, _ := filepath.Glob("testdata/exports/*" + extension)
	return append(corpus, exports...)
}

func fuzzFiles(f *testing.F, extension string, largest int) {
	for _, path := range modelFiles(extension) {
		if data := readFile(f, path); len(data) <= largest {
			f.Add(data)
		}
	}
	f.Fuzz(func(_ *testing.T, data []byte) { loadAndRun(data) })
}

func FuzzONNX(f *testing.F) { fuzzFiles(f, ".onnx", 12<<10) }

// FuzzONNXStructure changes whole fields, and keeps the lengths around them right, which
// random bytes hardly ever do.
func FuzzONNXStructure(f *testing.F) {
	var models [][]byte
	for i, path := range modelFiles(".onnx") {
		models = append(models, readFile(f, path))
		f.Add(uint(i), uint64(i))
	}
	f.Fuzz(func(_ *testing.T, model uint, seed uint64) {
		data, random := models[model%uint(len(models))], rand.New(rand.NewPCG(seed, 0))
		for range 1 + random.IntN(3) {
			m := mutator{Rand: random, seen: map[fieldPlace][][]byte{}}
			m.survey(data, 0)
			m.survey(models[random.IntN(len(models))], 0)
			data = m.mutate(data, 0)
		}
		loadAndRun(data)
	})
}

type fieldPlace struct{ parent, number protowire.Number }

type wireField struct {
	number       protowire.Number
	kind         protowire.Type
	whole, inner []byte
}

// splitFields returns nil unless data is a message.
func splitFields(data []byte) (fields []wireField) {
	for len(data) > 0 {
		number, kind, n := protowire.ConsumeField(data)
		if n < 0 || number > 30 {
			return nil
		}
		f := wireField{number: number, kind: kind, whole: data[:n]}
		if kind == protowire.BytesType {
			f.inner, _ = protowire.ConsumeBytes(data[protowire.SizeTag(number):])
		}
		fields, data = append(fields, f), data[n:]
	}
	return fields
}

// mutator drops, repeats or changes one field, or swaps it for one from the same kind of place.
type mutator struct {
	*rand.Rand
	seen map[fieldPlace][][]byte
}

func (m mutator) survey(data []byte, parent protowire.Number) {
	for i, f := range splitFields(data) {
		if place := (fieldPlace{parent, f.number}); i < 300 {
			m.seen[place] = append(m.seen[place], f.whole)
			m.survey(f.inner, f.number)
		}
	}
}

func (m mutator) mutate(data []byte, parent protowire.Number) []byte {
	const graphField = 7
	fields := splitFields(data)
	if fields == nil {
		return data
	}
	i := m.IntN(len(fields))
	if parent == 0 {
		i = max(slices.IndexFunc(fields, func(f wireField) bool { return f.number == graphField }), 0)
	}
	f, others := &fields[i], m.seen[fieldPlace{parent, fields[i].number}]
	tag := protowire.AppendTag(nil, f.number, f.kind)
	switch choice := m.IntN(8); {
	case splitFields(f.inner) != nil && (choice > 1 || parent == 0):
		f.whole = protowire.AppendBytes(tag, m.mutate(f.inner, f.number))
	case choice == 2:
		f.whole = nil
	case choice == 3:
		f.whole = slices.Repeat(f.whole, 2)
	case f.kind == protowire.VarintType:
		f.whole = protowire.AppendVarint(tag, uint64([]int64{0, 1, 2, 3, -1, -2, 7, 100, 1 << 20, 1 << 40, -1 << 40}[m.IntN(11)]))
	case others != nil:
		f.whole = others[m.IntN(len(others))]
	}
	var out []byte
	for _, f := range fields {
		out = append(out, f.whole...)
	}
	return out
}

func FuzzHDF5(f *testing.F) { fuzzFiles(f, ".h5", 30<<10) }

type members map[string][]byte

func unzip(t testing.TB, path string) members {
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	all := members{}
	for _, member := range archive.File {
		if all[member.Name], err = fs.ReadFile(archive, member.Name); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func (m members) zip(t testing.TB, method uint16) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range m {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: method})
		if err == nil {
			_, err = w.Write(content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// FuzzKerasConfig swaps one token of a model's description, since random bytes are
// hardly ever JSON.
func FuzzKerasConfig(f *testing.F) {
	var archives []members
	for i, path := range modelFiles(".keras") {
		archives = append(archives, unzip(f, path))
		f.Add(uint(i), uint(37*i), "0")
	}
	for _, token := range []string{"null", "-1", "99999999", "[]", "{}", "true", `"LSTM"`, `"Sequential"`, "[0,1,2]"} {
		f.Add(uint(0), uint(0), token)
	}
	tokens := regexp.MustCompile(`"[^"]*"|\[[^\[\]{}]*\]|[\w.+-]+`)
	f.Fuzz(func(t *testing.T, model, place uint, token string) {
		changed := maps.Clone(archives[model%uint(len(archives))])
		config := changed["config.json"]
		spans := tokens.FindAllIndex(config, -1)
		span := spans[place%uint(len(spans))]
		changed["config.json"] = slices.Concat(config[:span[0]], []byte(token), config[span[1]:])
		loadAndRun(changed.zip(t, zip.Store))
	})
}

func TestFilesThatAreCutShortAreRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, path := range slices.Concat(modelFiles(".h5"), modelFiles(".keras"), modelFiles(".onnx")) {
		data := readFile(t, path)
		if length := random.IntN(len(data) * 3 / 4); loadAndRun(data[:length]) {
			t.Errorf("%s loads from its first %d bytes", path, length)
		}
	}
}

func TestHugeModelsAreRefusedInLittleMemory(t *testing.T) {
	const source = "testdata/exports/keras3_shapes.keras"
	inflating, repeating := unzip(t, source), unzip(t, source)
	inflating["model.weights.h5"] = make([]byte, spec.MaxFileSize+1)
	repeating["config.json"] = bytes.Replace(repeating["config.json"], []byte(`"n": 2`), []byte(`"n": 9999999`), 1)
	for _, data := range [][]byte{inflating.zip(t, zip.Deflate), repeating.zip(t, zip.Store)} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Load(spec.File{Path: "model", Data: data}, Options{})
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "too large") || spent > 8<<20 {
			t.Errorf("got %v after allocating %d bytes", err, spent)
		}
	}
}

func TestOtherFormatsAreNamed(t *testing.T) {
	for data, words := range map[string]string{
		"":                        "is empty",
		"\x80\x04\x95":            "a pickle",
		"version https://git-lfs": "Git LFS",
		`{"learner":{`:            "onnxmltools",
		"tree\nversion=v4":        "onnxmltools",
		"\x1c\x00\x00\x00TFL3":    "TensorFlow Lite",
		"\x08\x01\x12\x01x":       "SavedModel",
		"\x1f\x8b\x08":            "an archive",
		"\n<!DOCTYPE html>":       "a web page",
		"\x89HDF\r\r\n":           "copied as text",
		string(members{"models/failure.onnx": nil}.zip(t, zip.Store)): `unpack it, and use "models/failure.onnx"`,
		string(members{"archive/data.pkl": nil}.zip(t, zip.Store)):    "PyTorch checkpoint",
	} {
		if _, err := Load(spec.File{Path: "model", Data: []byte(data)}, Options{}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
