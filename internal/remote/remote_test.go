package remote

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"gateway/config"
	"gateway/internal/signature"
)

// from fetches out of a broker's chunks, and counts them.
func from(broker Chunks, fetched *int) Fetch {
	return func(hashes []string, into Chunks) error {
		for _, hash := range hashes {
			if broker[hash] == nil {
				return ErrMissing
			}
			into[hash] = broker[hash]
			*fetched++
		}
		return nil
	}
}

func TestFilesOfAnySizeMakeSmallOrdersAndComeBack(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, size := range []int{0, 1, MinChunkSize, MinChunkSize + 1, mostListed * MinChunkSize, mostListed*MinChunkSize + 1, 1 << 20} {
		noise := make([]byte, size)
		_, _ = random.Read(noise)
		for _, content := range [][]byte{noise, make([]byte, size)} {
			broker, fetched := Chunks{}, 0
			file := broker.Add(content, MinChunkSize)
			got, err := file.Content(from(broker, &fetched))
			if err != nil || !bytes.Equal(got, content) || len(file.Chunks) > mostListed || !file.wellFormed() || fetched < len(broker) {
				t.Errorf("%d bytes: %v, %+v, fetched %d of %d", size, err, file, fetched, len(broker))
			}
		}
	}
}

func TestABrokenDownloadGoesOnWhereItWas(t *testing.T) {
	content := make([]byte, 50*MinChunkSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	broker, fetched := Chunks{}, 0
	download := broker.Add(content, MinChunkSize).Download()
	lost := content[20*MinChunkSize:][:MinChunkSize]
	delete(broker, config.Hash(lost))
	var got bytes.Buffer
	if err := download.Continue(&got, from(broker, &fetched)); !errors.Is(err, ErrMissing) {
		t.Fatal(err)
	}
	broker[config.Hash(lost)] = lost
	if err := download.Continue(&got, from(broker, &fetched)); err != nil || !bytes.Equal(got.Bytes(), content) || fetched != len(broker) {
		t.Errorf("%v, fetched %d of %d", err, fetched, len(broker))
	}
}

func TestMisdescribedFiles(t *testing.T) {
	broker := Chunks{}
	file := broker.Add([]byte(strings.Repeat("ab", MinChunkSize)+"c"), MinChunkSize)
	for name, edit := range map[string]func(*File){
		"smaller":       func(f *File) { f.Size-- },
		"larger":        func(f *File) { f.Size++ },
		"another hash":  func(f *File) { f.SHA256 = config.Hash(nil) },
		"another order": func(f *File) { f.Chunks = []string{f.Chunks[2], f.Chunks[1], f.Chunks[0]} },
		"no list":       func(f *File) { f.Depth = 1 },
	} {
		edited := file
		edit(&edited)
		if _, err := edited.Content(from(broker, new(int))); !errors.Is(err, ErrMisdescribed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOrdersAsEditorsSaveThem(t *testing.T) {
	signer, err := signature.Generate(filepath.Join(t.TempDir(), "ada"), "")
	if err != nil {
		t.Fatal(err)
	}
	for _, ending := range []string{"", "\n", "\r\n"} {
		saved := "{" + ending + ` "sequence": 7, "note": "a < b"` + ending + "}" + ending
		proof, _ := signer.Sign(strings.NewReader(saved), "")
		envelope, err := ParseEnvelope(Envelope{Signed: []byte(saved), Signature: proof}.Payload())
		if err == nil { // as it is copied to the history
			envelope, err = ParseEnvelope(envelope.Payload())
		}
		_, verifyErr := envelope.Verify(signature.Keys{signer.Key()})
		if order, orderErr := envelope.Order(); errors.Join(err, verifyErr, orderErr) != nil || order.Sequence != 7 {
			t.Errorf("%q: %v", ending, errors.Join(err, verifyErr, orderErr))
		}
	}
	if _, err := (Envelope{Signed: []byte(`{"sequence": 7, "except": ["a"]}`)}).Order(); err == nil {
		t.Error("an unknown field was ignored")
	}
}

func TestCheck(t *testing.T) {
	empty := File{SHA256: config.Hash(nil)}
	for want, edit := range map[string]func(*Order){
		"<nil>":                    func(*Order) {},
		"between 1":                func(o *Order) { o.Sequence = MaxSequence + 1 },
		"cannot be a name":         func(o *Order) { o.To = "group/a/#" },
		"groups have":              func(o *Order) { o.To = "group" },
		"at most 1h":               func(o *Order) { o.Trial = "2h" },
		"holds no gateway.yaml":    func(o *Order) { delete(o.Files, ConfigFile) },
		"https://":                 func(o *Order) { o.URL = "file:///update" },
		`"a\\b" does not stay`:     func(o *Order) { o.Files[`a\b`] = empty },
		`"./keys/a" does not`:      func(o *Order) { o.Files["./keys/a"] = empty },
		"secrets.env belongs":      func(o *Order) { o.Files["secrets.env"] = empty },
		"keys./a.pub belongs":      func(o *Order) { o.Files["keys./a.pub"] = empty },
		"negative needs a size":    func(o *Order) { o.Files["negative"] = File{SHA256: empty.SHA256, Size: -1} },
		"wildcard needs a size":    func(o *Order) { o.Files["wildcard"] = File{SHA256: empty.SHA256, Chunks: []string{"#"}} },
		"may take 1.0 MB together": func(o *Order) { o.Files["huge"] = File{SHA256: empty.SHA256, Size: 1<<63 - 1} },
		"1001 files": func(o *Order) {
			for i := range MaxFiles {
				o.Files[fmt.Sprint(i)] = empty
			}
		},
	} {
		order := Order{Sequence: 1, To: "Presse 7 ü", Files: map[string]File{ConfigFile: empty}}
		if edit(&order); !strings.Contains(fmt.Sprint(order.Check(1e6)), want) {
			t.Errorf("got %v, want %s", order.Check(1e6), want)
		}
	}
}
