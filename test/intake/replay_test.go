package intake

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"gateway/test/servers"
)

// shell runs a command line in which `gateway` is the built binary, and returns all that it prints.
func shell(t *testing.T, dir, line string) string {
	cmd := exec.Command("sh", "-c", `gateway() { "$0" "$@"; }; `+line, servers.GatewayBinary(t))
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Sprintf("%s%v\n", output, err)
	}
	return string(output)
}

func TestSessionsOfTheManual(t *testing.T) {
	t.Parallel()
	_, blocks := readPage(t, "replay.md")
	dir, commands := t.TempDir(), 0
	for _, b := range blocks {
		if b.file != "" {
			write(t, dir, b.file, b.code)
		}
		for _, session := range strings.Split("\n"+b.code, "\n$ ")[1:] {
			line, want, _ := strings.Cut(session, "\n")
			expect(t, shell(t, dir, line), want)
			commands++
		}
	}
	if commands == 0 {
		t.Fatal("the page has no commands")
	}
	write(t, dir, "oven/hot.expected.jsonl", "\uFEFF{\"time\":\"2026-01-13T08:00:10+01:00\",\"temperature\":210.26,\"machine\":\"007\"}\r\n")
	expect(t, shell(t, dir, "gateway test oven"), `FAIL oven: hot: 1 results, 1 expected; the first to differ has temperature = 210.25, not 210.26
  expected {"time":"2026-01-13T08:00:10+01:00","temperature":210.26,"machine":"007"}
  got      {"time":"2026-01-13T07:00:10Z","machine":"007","temperature":210.25}
0 passed, 1 failed
exit status 1
`)
	write(t, dir, "oven/hot.expected.jsonl", `{"time":"2026-01-13 08:00:10+0100","temperature":210.25,"machine":"007"}`)
	expect(t, shell(t, dir, "gateway test oven"), "ok   oven: hot (1 result)\n1 passed, 0 failed\n")
	write(t, dir, "oven/hot.expected.jsonl", "[]")
	expect(t, strings.Contains(shell(t, dir, "gateway test oven"), "line 1: each line must be one JSON object"), true)
}

const fileSource = "sources: {line: {type: file, path: line.jsonl}}\n"

func TestReplayCommand(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "gateway.yaml", fileSource)
	write(t, dir, "windows.yaml", "\uFEFFsources:\r\n  line:\r\n    type: file\r\n    path: line.jsonl # Prüfstand\r\n")
	write(t, dir, "line.jsonl", `{"time":1767225600,"a":-1,"s":"=1+1"}`+"\n"+`{"time":1767225601,"b":"x,\"y\""}`)
	write(t, dir, "days.csv", "time,v\n01/02/2026,1\n")
	write(t, dir, "hmi.csv", "VarName;When;VarValue\nTemp;13.01.2026 08:00:00;1.234\n")
	write(t, dir, "live.yaml", `sources: {line: {type: mqtt, url: "tcp://broker", topics: [line]}}`)
	for flags, want := range map[string]string{
		"-c live.yaml --input line.jsonl": `the file goes by its "time", but live messages will get their time of arrival`,
		"--format csv":                    `time,a,s,b` + "\n" + `2026-01-01T00:00:00Z,-1,'=1+1,` + "\n" + `2026-01-01T00:00:01Z,,,"x,""y"""` + "\nsource line: 2 read, 2 out\n",
		"--columns a -c windows.yaml":     "time,a\n2026-01-01T00:00:00Z,-1\n2026-01-01T00:00:01Z,\n",
		"--input line=days.csv":           "`time_format: month_first`\nexit status 1",
		"--input hmi.csv":                 "add `time: \"When\"` to the source",
		"--input line=hmi.csv":            "the point could mark decimals or thousands; set `decimal: comma`",
		"--input lien=days.csv":           `did you mean "line"?`,
		"--input line=absent.csv":         "there is no file absent.csv",
		"--show lien":                     `did you mean "line"?`,
	} {
		if got := shell(t, dir, "gateway replay -c gateway.yaml "+flags); !strings.Contains(got, want) {
			t.Errorf("%s: got\n%s\nwant\n%s", flags, got, want)
		}
	}
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+)`)

func TestReplayStreamsInConstantMemory(t *testing.T) {
	t.Parallel()
	const rows = 300_000
	config := write(t, t.TempDir(), "gateway.yaml", fileSource+"pipelines: {clean: {from: line, steps: [{outliers: {v: {max: 5}}}, {fill: {last: [v]}}]}}")
	cmd := exec.Command(servers.GatewayBinary(t), "replay", "-c", config, "--input", "line=-", "--format", "csv")
	var account strings.Builder
	cmd.Stderr = &account
	pipe, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	in, padding := bufio.NewWriter(pipe), strings.Repeat("x", 300)
	fmt.Fprintln(in, "time,v,serial")
	for i := range rows {
		fmt.Fprintf(in, "%d,%d,%s%d\n", 1767225600+i, i%7, padding, i)
	}
	check(t, in.Flush())
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	check(t, cmp.Or(err, pipe.Close(), cmd.Wait()))
	if kilobytes, _ := strconv.Atoi(string(peakMemory.FindSubmatch(status)[1])); kilobytes > 70_000 {
		t.Errorf("96 MB of rows took %d kB", kilobytes)
	}
	if want := fmt.Sprintf("(fill): %d in, %[1]d out", rows); !strings.Contains(account.String(), want) {
		t.Errorf("the account is %s", &account)
	}
}

func TestPublicDataSetsReplayUnedited(t *testing.T) {
	t.Parallel()
	data := servers.Shared(t, "data")
	files, _ := filepath.Glob(filepath.Join(data, "*", "*.csv"))
	config := write(t, t.TempDir(), "gateway.yaml", fileSource)
	for _, path := range append(files, filepath.Join(data, "ai4i2020.csv")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			check(t, err)
			table := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF"))))
			if strings.Contains(path, "skab") {
				table.Comma = ';'
			}
			rows, err := table.ReadAll()
			check(t, err)
			output, err := exec.Command(servers.GatewayBinary(t), "replay", "-c", config, "--input", path).Output()
			check(t, err)
			results := json.NewDecoder(bytes.NewReader(output))
			for i, row := range rows[1:] {
				var got map[string]any
				check(t, results.Decode(&got))
				if want := eventOf(rows[0], row, i); fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
					t.Fatalf("line %d: got %v, want %v", i+2, got, want)
				}
			}
			expect(t, results.Decode(new(any)), io.EOF)
		})
	}
}

// eventOf reads a row with the standard library. One without a time is numbered.
func eventOf(header, row []string, number int) map[string]any {
	e := map[string]any{"time": time.Unix(0, int64(number)).UTC().Format(time.RFC3339Nano)}
	for i, cell := range row {
		if at, err := time.Parse(time.DateTime, cell); err == nil {
			e["time"] = at.Format(time.RFC3339)
		} else if value, err := strconv.ParseFloat(cell, 64); err == nil {
			e[header[i]] = value
		} else {
			e[header[i]] = cell
		}
	}
	return e
}
