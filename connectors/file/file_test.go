package file

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/internal/codec"
	"gateway/internal/decode"
)

// follower plays the engine's part for one file.
type follower struct {
	t         *testing.T
	path      string
	recording *recording
	tape      connectors.Tape
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func follow(t *testing.T, content string) *follower {
	f := &follower{t: t, path: filepath.Join(t.TempDir(), "log"), recording: &recording{}}
	f.write(content)
	f.restart()
	return f
}

func (f *follower) write(content string) { check(f.t, os.WriteFile(f.path, []byte(content), 0o600)) }

func (f *follower) add(path, content string) {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	check(f.t, err)
	_, err = file.WriteString(content)
	check(f.t, errors.Join(err, file.Close()))
}

// restart keeps nothing but what the source saves.
func (f *follower) restart() {
	var saved codec.Writer
	f.recording.Save(&saved, true)
	f.recording = &recording{path: f.path, settings: &decode.Settings{}}
	f.recording.Load(codec.NewReader(saved.Data))
	tape, err := f.recording.Open(true)
	check(f.t, err)
	f.t.Cleanup(func() { tape.Close() })
	f.tape = tape
}

// rest lets the file have lain unchanged for a while.
func (f *follower) rest() { f.tape.(*tape).input.changed = time.Now().Add(-restAfter) }

// next admits a message, and returns its first value or its fault. It looks twice for more.
func (f *follower) next() (string, bool) {
	m, err := f.tape.Next()
	if errors.Is(err, io.EOF) {
		if m, err = f.tape.Next(); errors.Is(err, io.EOF) {
			return "", false
		}
	}
	check(f.t, err)
	if f.recording.Admit(&m); m.Event == nil {
		return strings.TrimPrefix(m.Faults[0].Detail, f.path), true
	}
	return m.Event.Fields[0].Value.String(), true
}

func (f *follower) expect(want string) {
	f.t.Helper()
	var got []string
	for value, more := f.next(); more; value, more = f.next() {
		got = append(got, value)
	}
	if strings.Join(got, " ") != want {
		f.t.Fatalf("got %q, want %s", got, want)
	}
}

func TestHalfALineWaitsForItsRest(t *testing.T) {
	f := follow(t, "a,b\n1,1\n2")
	f.expect("1")
	f.rest()
	f.expect("")
	f.add(f.path, "0,2\n3,3")
	f.expect("20")
	f.rest()
	f.expect("3")
	f.add(f.path, "\n4,4\n")
	f.expect("4")
}

func TestALineThatGoesOnAfterItsRestIsReported(t *testing.T) {
	for _, restart := range []bool{false, true} {
		f := follow(t, "a,b\n1,1\n2,2")
		f.expect("1")
		f.rest()
		f.expect("2")
		if f.add(f.path, "5\n3,3\n"); restart {
			f.restart()
		}
		f.expect(":3: this line went on after a pause in which its start was read as a whole record 3")
	}
}

func TestARestartAtAnyMessageRepeatsAndSkipsNothing(t *testing.T) {
	for content, want := range map[string]string{
		"Title\r\n\r\na;b\r\n1;x\r\n1;x\r\n\r\n2;3;4\r\n3;\"y\r\nz\"\r\n": "1 1 :7: the row has 3 cells, but there are 2 columns separated by ';' 3",
		"{\"a\":1}\n[{\"a\":2},{\"a\":3},{\"a\":4}]\n{}\n{\"a\":5}\n":     "1 2 3 4 5",
		"[\n{\"a\":1},\n{\"a\":\n2}\n]\n":                                 "1 2",
	} {
		f := follow(t, content)
		var got []string
		for value, more := f.next(); more && len(got) < 10; value, more = f.next() {
			got = append(got, value)
			f.restart()
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q gave %q, want %s", content, got, want)
		}
	}
}

func TestRotationLosesNoLine(t *testing.T) {
	f := follow(t, "a\n1\n")
	f.expect("1")
	check(t, os.Rename(f.path, f.path+".1"))
	f.expect("")
	f.write("")
	f.add(f.path+".1", "2\n3")
	f.expect("2")
	f.add(f.path, "a\n4\n")
	f.expect("3 4")
	f.restart()
	f.expect("")
}

func TestFileThatIsWrittenAnew(t *testing.T) {
	f := follow(t, "a\n1\n2\n")
	f.expect("1 2")
	f.write("a\n7\n")
	f.expect("7")

	// An export that replaces the file holds what was read, and more.
	check(t, os.Remove(f.path))
	f.write("a\n7\n8\n")
	f.expect("8")

	f.write("a\n5\n6\n9\n")
	f.restart()
	f.expect("5 6 9")
}

func TestFileThatIsSavedAgainInPlace(t *testing.T) {
	f := follow(t, "a\n1\n2\n")
	f.expect("1 2")
	f.write("")
	f.expect("")
	f.add(f.path, "a\n1\n")
	f.expect("")
	f.add(f.path, "2\n3\n")
	f.expect("3")

	// One that stays shorter is a new file after all.
	f.write("a\n1\n")
	f.expect("")
	f.tape.(*tape).input.shrunk = time.Now().Add(-restAfter)
	f.expect("1")
}

// rows writes the rows numbered from first to last, three in each second.
func rows(first, last int) string {
	var text strings.Builder
	for i := first; i <= last; i++ {
		fmt.Fprintf(&text, "%d,ok,%d\n", i, 1767225600+i/3)
	}
	return text.String()
}

func (f *follower) readAll() {
	for more := true; more; {
		_, more = f.next()
	}
}

func TestAnEditedFileRepeatsNoRow(t *testing.T) {
	const header = "v,state,time\n"
	all := rows(1, 299)
	for name, edited := range map[string]string{
		"first row":     strings.Replace(all, "1,ok", "1,scrap", 1),
		"a late row":    strings.Replace(all, "297,ok", "297,scrap", 1),
		"last row":      strings.Replace(all, "299,ok", "299,scrap", 1),
		"row removed":   rows(1, 99) + rows(101, 299),
		"late removed":  rows(1, 289) + rows(291, 299),
		"last removed":  rows(1, 298),
		"row added":     rows(0, 299),
		"top cut off":   rows(200, 299),
		"all respelled": strings.NewReplacer(",ok", `.0,"ok"`, "\n", "\r\n").Replace(all),
	} {
		for _, stopped := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", stopped: ", stopped), func(t *testing.T) {
				f := follow(t, header+all)
				f.readAll()
				if f.write(header + edited + rows(300, 301)); stopped {
					f.restart()
				}
				f.tape.(*tape).input.shrunk = time.Now().Add(-restAfter)
				f.expect("300 301")
				f.restart()
				f.add(f.path, rows(302, 302))
				f.expect("302")
			})
		}
	}
}

func TestAnotherFileWithSomeEqualRowsIsReadWhole(t *testing.T) {
	for _, files := range [][3]string{
		{"time,v\n0,1\n1,2\n2,3\n3,0\n", "time,v\n0,7\n1,8\n2,9\n3,0\n", "7 8 9 0"},
		{"time,v\n2,2\n1,1\n", "time,v\n3,3\n2,2\n1,1\n", "3 2 1"},
		{"v,tag\n1,a\n2,b\n3,c\n", "v,tag\n1,a\n5,b\n3,c\n", "1 5 3"},
	} {
		f := follow(t, files[0])
		f.readAll()
		f.write(files[1])
		f.expect(files[2])
	}
}

func TestFileThatStartsEmpty(t *testing.T) {
	f := follow(t, "")
	for _, part := range []string{"", "Logger 7\n", "a;b\n"} {
		f.add(f.path, part)
		f.expect("")
	}
	f.add(f.path, "1,5;2\n")
	f.expect("1.5")
}

func TestWhatIsNoFile(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{dir: "is a folder", filepath.Join(dir, "absent"): "there is no file"} {
		if _, err := (&recording{path: path, settings: &decode.Settings{}}).Open(true); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
