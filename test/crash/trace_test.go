//go:build linux

package crash

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gateway/test/servers"
)

// call is a system call that has worked. The arguments that are paths, descriptors or data are decoded, in texts.
type call struct {
	name, arguments string
	texts           []string
}

// tracing returns the command under which a program's writes to files and sockets are recorded.
func tracing(t testing.TB, log string) []string {
	return []string{
		servers.Tool(t, "strace", "strace"), "--daemonize", "--follow-forks", "--successful-only", "--decode-fds=all", "--strings-in-hex=all",
		"--string-limit=4000000", "--signal=none", "--output=" + log,
		"--trace=openat,write,writev,pwrite64,ftruncate,fsync,fdatasync,renameat,renameat2,unlinkat",
	}
}

var (
	callLine = regexp.MustCompile(`^\d+ +(\w+)\((.*)\) += `)
	hexText  = regexp.MustCompile(`["<]((?:\\x..)*)[">]|<(TCP:\[.*?\])>`)
)

func readTrace(t testing.TB, log string) (calls []call) {
	text, err := os.ReadFile(log)
	must(t, err)
	for line := range strings.Lines(string(text)) {
		match := callLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		c := call{name: match[1], arguments: match[2]}
		for _, text := range hexText.FindAllStringSubmatch(c.arguments, -1) {
			decoded, err := hex.DecodeString(strings.ReplaceAll(text[1], `\x`, ""))
			must(t, err)
			c.texts = append(c.texts, string(decoded)+text[2])
		}
		calls = append(calls, c)
	}
	return calls
}

func (c call) lastNumber() int {
	n, _ := strconv.Atoi(c.arguments[strings.LastIndexByte(c.arguments, ' ')+1:])
	return n
}

// sentTo returns what the call has sent to a host:port.
func (c call) sentTo(address string) string {
	if strings.HasPrefix(c.name, "write") && len(c.texts) > 0 && strings.HasSuffix(c.texts[0], "->"+address+"]") {
		return strings.Join(c.texts[1:], "")
	}
	return ""
}

// applyTo repeats the call on the model of a folder, and reports whether it was about that.
func (c call) applyTo(d *disk, folder string) bool {
	name := func(i int) string {
		if i >= len(c.texts) || filepath.Dir(c.texts[i]) != folder {
			return ""
		}
		return filepath.Base(c.texts[i])
	}
	// The calls that end in "at" name the working directory before each path.
	switch file := d.present[name(0)]; {
	case c.name == "openat" && name(1) != "" && d.present[name(1)] == nil && strings.Contains(c.arguments, "O_CREAT"):
		d.rename("", name(1))
	case strings.HasPrefix(c.name, "renameat") && name(1) != "":
		d.rename(name(1), name(3))
	case c.name == "unlinkat" && name(1) != "":
		d.rename(name(1), "")
	case c.name == "fsync" && c.texts[0] == folder:
		d.sync()
	case file == nil:
		return false
	case c.name == "fsync" || c.name == "fdatasync":
		file.sync()
	case c.name == "ftruncate":
		file.unsynced = append(file.unsynced, change{offset: c.lastNumber()})
	case c.name == "pwrite64":
		file.unsynced = append(file.unsynced, change{c.lastNumber(), []byte(c.texts[1])})
	default:
		file.unsynced = append(file.unsynced, change{len(file.after(keepAll)), []byte(c.texts[1])})
	}
	return true
}

// acknowledgementsIn counts the PUBACK packets in what an MQTT client has sent.
func acknowledgementsIn(stream string) (count int) {
	const puback = 0x40
	// The gateway's packets are short enough for one byte of length.
	for len(stream) >= 2 && len(stream) >= 2+int(stream[1]) {
		if stream[0] == puback {
			count++
		}
		stream = stream[2+int(stream[1]):]
	}
	return count
}
