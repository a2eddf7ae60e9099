package slots

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"gateway/internal/appliance"
	"gateway/internal/signature"
	"gateway/packaging/disk"
	"gateway/packaging/update"
)

var next = update.Release{Version: "2.0", Arch: "arm64", Format: 4}

// rig is a box whose partitions are files.
type rig struct {
	*Slots
	t      *testing.T
	dir    string
	signer signature.Signer
	system []byte
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), system: []byte(strings.Repeat(rand.Text(), 1000))}
	r.Slots = &Slots{
		Device: func(n int) string { return r.path(fmt.Sprint("sda", n)) }, Booted: disk.A,
		Release: update.Release{Version: "1.0", Arch: "arm64", Format: 3}, RecordPath: r.path("record"), KeysDir: r.dir,
	}
	var err error
	r.signer, err = signature.Generate(r.path("ops"), "")
	r.must(errors.Join(err, os.WriteFile(r.Device(disk.Choice), append(make([]byte, disk.StateOffset), disk.State{Good: disk.A}.Bytes()...), 0o600), os.WriteFile(r.path("system"), r.system, 0o600),
		os.WriteFile(r.Device(disk.SlotA), []byte("running"), 0o600), os.WriteFile(r.Device(disk.SlotB), []byte("earlier"), 0o600)))
	return r
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) read(path string) []byte {
	content, err := os.ReadFile(path)
	r.must(err)
	return content
}

func (r *rig) update(release update.Release, signers ...signature.Signer) []byte {
	r.must(update.Create(r.path("update"), release, r.path("system")))
	for _, signer := range signers {
		_, err := update.Sign(r.path("update"), signer)
		r.must(err)
	}
	return r.read(r.path("update"))
}

func (r *rig) install() error {
	return r.Install(bytes.NewReader(r.update(next, r.signer)), Baseline{Ports: 2})
}

// reboot does what grub.cfg does.
func (r *rig) reboot() {
	r.must(disk.ChangeState(r.Device(disk.Choice), func(state *disk.State) {
		if r.Booted = state.Good; state.Trial != "" {
			r.Booted, state.Trial = state.Trial, ""
		}
	}))
	r.must(r.Settle())
}

func (r *rig) expect(slot, words string) {
	r.t.Helper()
	state, err := r.State()
	if r.must(err); state.Slot != slot || !strings.Contains(state.Words(), words) {
		r.t.Errorf("slot %s: %s; want slot %s: %s", state.Slot, state.Words(), slot, words)
	}
}

func TestAnUpdateIsTriedOnceAndKept(t *testing.T) {
	r := newRig(t)
	r.must(r.install())
	r.expect("a", "Version 2.0 is installed")
	if !bytes.Equal(r.read(r.Device(disk.SlotB)), r.system) || r.Last().Before != (Baseline{Format: 3, Ports: 2}) {
		t.Errorf("the spare slot differs, or the record does: %+v", r.Last())
	}
	for range 2 {
		if err := r.install(); err == nil || string(r.read(r.Device(disk.SlotA))) != "running" {
			t.Fatal("a second update was taken before the first was kept")
		}
		if r.Booted == disk.A {
			r.reboot()
		}
	}
	r.expect("b", "on trial")
	r.must(r.Keep())
	r.reboot()
	r.expect("b", "2.0 passed its trial")
	r.must(r.install())
	r.reboot()
	r.expect("a", "on trial")
}

func TestFallingBack(t *testing.T) {
	for words, end := range map[string]func(*rig){
		"2.0, because it crashed":       func(r *rig) { r.reboot(); r.must(r.GiveUp("it crashed")); r.reboot() },
		"was reset during its trial":    func(r *rig) { r.reboot(); r.reboot() },
		"2.0, because it did not start": func(r *rig) { r.must(r.Settle()) },
	} {
		r := newRig(t)
		r.must(r.install())
		end(r)
		r.expect("a", words)
		r.must(r.install())
	}
}

func TestAPowerCutWhileKeepingStillKeeps(t *testing.T) {
	r := newRig(t)
	r.must(r.install())
	r.reboot()
	r.must(disk.ChangeState(r.Device(disk.Choice), func(state *disk.State) { state.Good = disk.B }))
	r.reboot()
	r.expect("b", "passed its trial")
}

func archive(members ...string) []byte {
	var file bytes.Buffer
	writer := tar.NewWriter(&file)
	for i := 0; i < len(members); i += 2 {
		_ = writer.WriteHeader(&tar.Header{Name: members[i], Size: int64(len(members[i+1]))})
		_, _ = io.WriteString(writer, members[i+1])
	}
	return file.Bytes()
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	stranger, err := signature.Generate(filepath.Join(t.TempDir(), "stranger"), "")
	r.must(err)
	good, other := r.update(next, r.signer), `{"version": "2.0", "arch": "arm64", "buffer_format": 4, "size": 1}`
	signed, err := r.signer.Sign(strings.NewReader(other), "")
	r.must(err)
	for _, c := range []struct {
		file   []byte
		reason string
		// early says that nothing was written.
		early bool
	}{
		{nil, "not a gateway update", true},
		{r.system, "not a gateway update", true},
		{archive("manifest.json", strings.Repeat(" ", 1<<20)), "not a gateway update", true},
		{archive("manifest.json", other, "manifest.json.minisig", string(signed), "system.squashfs", "x"), "not a gateway update", true},
		{r.update(next), "not signed", true},
		{r.update(next, r.signer, stranger), "not trusted", true},
		{bytes.Replace(good, []byte(`"2.0"`), []byte(`"3.0"`), 1), "does not match its signature", true},
		{r.update(update.Release{Version: "2.0", Arch: "amd64", Format: 4}, r.signer), "it is for amd64, and this box is arm64", true},
		{r.update(update.Release{Version: "0.9", Arch: "arm64", Format: 2}, r.signer), "too old to read this box's buffer", true},
		{good[:3000], "incomplete", true},
		{good[:len(good)/2], "incomplete", false},
		{bytes.Replace(good, r.system[:26], make([]byte, 26), 1), "not what was signed", false},
		{bytes.Replace(good, r.system, append(bytes.Clone(r.system[:len(r.system)-1]), '!'), 1), "not what was signed", false},
	} {
		err := r.Install(bytes.NewReader(c.file), Baseline{})
		if _, refused := errors.AsType[appliance.Refusal](err); !refused || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("got %v, want a refusal because %s", err, c.reason)
		}
		if spare := r.read(r.Device(disk.SlotB)); c.early && string(spare) != "earlier" || !c.early && !bytes.HasPrefix(spare, make([]byte, headSize)) {
			t.Errorf("%s: the spare slot starts with %q", c.reason, spare[:7])
		}
		r.reboot()
		r.expect("a", "No update")
	}
	if err := r.Install(io.MultiReader(bytes.NewReader(good[:9000]), iotest.ErrReader(os.ErrDeadlineExceeded)), Baseline{}); err == nil {
		t.Error("a stalled update was taken")
	}
	r.must(os.Remove(r.path("ops.pub")))
	if err := r.install(); err == nil || !strings.Contains(err.Error(), "trusts no key") {
		t.Errorf("without a key: %v", err)
	}
}

// These are the commands of docs/appliance.md.
func TestSigningWithTarAndMinisign(t *testing.T) {
	if _, err := exec.LookPath("minisign"); testing.Short() || err != nil && os.Getenv("CI") != "true" {
		t.Skip("this runs minisign: apt-get install minisign")
	}
	r := newRig(t)
	r.update(next)
	script := exec.Command("sh", "-ec", `minisign -GW -p own.pub -s own.key
		tar xf update
		minisign -Sm manifest.json -s own.key
		tar cf signed.update manifest.json manifest.json.minisig system.squashfs`)
	script.Dir = r.dir
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	r.must(r.Install(bytes.NewReader(r.read(r.path("signed.update"))), Baseline{}))
}
