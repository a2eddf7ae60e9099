package filesink

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/connectors/connectortest"
)

const epoch = "1970-01-01T00:00:00Z"

type fixture struct {
	*testing.T
	env  connectors.Env
	path string
}

func newFixture(t *testing.T, name string) *fixture {
	env, _ := connectortest.Watched()
	return &fixture{t, env, filepath.Join(t.TempDir(), "new", name)}
}

// open never rotates by date, so that midnight fails no test.
func (f *fixture) open(settings string) connectors.Sink {
	return connectortest.Sink(f, Sink, f.env, "path: %s\nrotate: never\n%s", f.path, settings)
}

func (f *fixture) write(settings string, outputs ...connectors.Output) {
	sink := f.open(settings)
	defer sink.Close()
	connectortest.Expect(f, "not delivered", connectortest.Drain(f, sink, outputs...), "[]")
}

func (f *fixture) must(err error) {
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) read() string {
	data, err := os.ReadFile(f.path)
	f.must(err)
	return string(data)
}

// expect compares all files, with T for the epoch and without the dates in their names.
func (f *fixture) expect(want string) {
	f.Helper()
	paths, _ := filepath.Glob(filepath.Join(filepath.Dir(f.path), "*"))
	var all string
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		all += "<" + regexp.MustCompile(`-\d{4}-\d\d-\d\d`).ReplaceAllString(filepath.Base(path), "") + ">" + strings.ReplaceAll(string(data), epoch, "T")
	}
	connectortest.Expect(f, "files", all, want)
}

func row(pairs ...any) connectors.Output { return connectortest.Output(0, pairs...) }

func TestJSONLinesGoOnAfterARestartWithEqualEventsToo(t *testing.T) {
	f := newFixture(t, "a.jsonl")
	f.write("", row("n", 1))
	f.write("", row("n", 1), row("s", "x\n"))
	f.expect(`<a.jsonl>{"time":"T","n":1}` + "\n" + `{"time":"T","n":1}` + "\n" + `{"time":"T","s":"x\n"}` + "\n")
}

func TestCellsStayText(t *testing.T) {
	for value, want := range map[any]string{
		"=1+1": `"'=1+1"`, "+1": `"'+1"`, "-x": `"'-x"`, "@A1": `"'@A1"`, "\t =1": "\"'\t =1\"", "'a": `"''a"`,
		"a,\"b\"\n": "\"a,\"\"b\"\"\n\"", "\x00\xff": "\"\uFFFD\uFFFD\"", "": `""`, -1.5: "-1.5", true: "true",
	} {
		f := newFixture(t, "a.CSV")
		f.write("", row("=v", value))
		f.write("", row("=v", []any{1, "x"}))
		f.expect("<a.CSV>time,\"'=v\"\nT," + want + "\n" + `T,"[1,""x""]"` + "\n")
	}
}

func TestColumns(t *testing.T) {
	f := newFixture(t, "a.csv")
	f.write("", row("a", 1), row("b", 2.5))
	f.write("", row("b", 3, "a", 4))
	f.write("", row("c", 5))
	f.write("columns: [time, c, b]\ndialect: semicolon", row("a", 1, "b", 2.5))
	f.expect("<a-000001.csv>time,a,b\nT,1,\nT,,2.5\nT,4,3\n<a-000002.csv>time,a,b,c\nT,,,5\n<a.csv>time;c;b\nT;;2,5\n")
}

func TestRotationBySizeKeepsTheNewest(t *testing.T) {
	f := newFixture(t, "a.csv")
	var rows []connectors.Output
	for n := range 9 {
		rows = append(rows, row("n", n, "pad", strings.Repeat("x", 500_000)))
	}
	f.write("", rows[0])
	f.must(os.WriteFile(filepath.Join(filepath.Dir(f.path), "a-notes.csv"), nil, 0o600))
	f.write("max_size: 1MB\nkeep: 2", rows[1:]...)
	f.expect(`<a-000003.csv>time,n,pad` + "\nT,4,…T,5,…<a-000004.csv>time,n,pad\nT,6,…T,7,…<a-notes.csv><a.csv>time,n,pad\nT,8,…")
}

func TestRotationByDate(t *testing.T) {
	f := newFixture(t, "a.csv")
	f.env.Zone = time.FixedZone("", 2*3600)
	f.write("", row("n", 1))
	f.must(os.Chtimes(f.path, time.Time{}, time.Date(2020, 1, 31, 23, 0, 0, 0, time.UTC)))
	connectortest.Drain(t, connectortest.Sink(t, Sink, f.env, "path: %s", f.path), row("n", 2))
	f.expect("<a-000001.csv>time,n\nT,1\n<a.csv>time,n\nT,2\n")
	_, err := os.Stat(strings.Replace(f.path, "a.csv", "a-000001-2020-02-01.csv", 1))
	f.must(err)
}

// A power cut may leave any part of the last write, or zeros in its place. The engine then repeats what it has not committed.
func TestAPowerCutAtAnyByteLosesAndRepeatsNothing(t *testing.T) {
	rows := []connectors.Output{row("s", "a"), row("s", "two\n\"lines\""), row("s", "two\n\"lines\""), row("s", "z")}
	for name, committed := range map[string]int{"a.csv": 1, "first.csv": 0, "a.jsonl": 1} {
		f := newFixture(t, name)
		f.write("", rows[:committed]...)
		mark, safe := f.env.Notes.Get(f.path), len(f.read())
		f.write("", rows[committed:]...)
		whole := f.read()
		for cut := safe; cut <= len(whole); cut++ {
			left := whole[:cut]
			if cut%2 == 0 && cut+3 < len(whole) {
				left += "\x00\x00\x00" + whole[cut+3:]
			}
			f.must(os.WriteFile(f.path, []byte(left), 0o600))
			f.env.Notes.Set(f.path, mark)
			f.write("", rows[committed:]...)
			f.expect("<" + name + ">" + strings.ReplaceAll(whole, epoch, "T"))
		}
	}
}

func TestSomebodyElsesFileIsSetAsideWhole(t *testing.T) {
	for _, content := range []string{"notes\nwithout an end", "x,y\n1,2\n", "t\x00i\x00\n\x00"} {
		f := newFixture(t, "a.csv")
		f.must(os.Mkdir(filepath.Dir(f.path), 0o700))
		f.must(os.WriteFile(f.path, []byte(content), 0o600))
		f.write("", row("n", 1))
		f.expect("<a-000001.csv>" + content + "<a.csv>time,n\nT,1\n")
	}
}

func TestAFileThatIsTakenAwayIsStartedAgain(t *testing.T) {
	f := newFixture(t, "a.csv")
	sink := f.open("")
	for _, disturb := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 0) }} {
		connectortest.Drain(t, sink, row("n", 1))
		f.must(disturb(f.path))
		connectortest.Drain(t, sink, row("n", 2))
		f.expect("<a.csv>time,n\nT,2\n")
	}
}

func TestAFileHasOneWriter(t *testing.T) {
	f := newFixture(t, "a.csv")
	f.open("")
	for path, want := range map[string]string{f.path: "another sink or program is writing …", filepath.Dir(f.path): "… is not an ordinary file"} {
		second, _ := Sink.BuildFromYAML("path: "+path, "", f.env)
		connectortest.Expect(t, path, second.Connect(t.Context()), want)
	}
}
