package appliance

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// breaking ends the connection after a part of the answer.
type breaking struct {
	http.ResponseWriter
	left int
}

func (b *breaking) Write(data []byte) (int, error) {
	n, err := b.ResponseWriter.Write(data[:min(len(data), b.left)])
	if b.left -= n; n < len(data) {
		b.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func TestADownloadOutlastsBrokenConnections(t *testing.T) {
	content := make([]byte, 300_000)
	rand.Read(content)
	for _, ranges := range []bool{true, false} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !ranges {
				r.Header.Del("Range")
			}
			if n := requests.Add(1); n == 2 {
				w.WriteHeader(http.StatusBadGateway)
			} else {
				http.ServeContent(&breaking{w, 90_000 * int(n)}, r, "", time.Time{}, bytes.NewReader(content))
			}
		}))
		d := &download{ctx: t.Context(), address: server.URL}
		if got, err := io.ReadAll(d); err != nil || !bytes.Equal(got, content) || requests.Load() < 3 {
			t.Errorf("with ranges %v: %d bytes in %d requests, %v", ranges, len(got), requests.Load(), err)
		}
		d.close()
		server.Close()
	}
}

func TestAMissingFileIsNotTriedAgain(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	d := &download{ctx: t.Context(), address: server.URL + "?token=swordfish"}
	defer d.close()
	if _, err := io.ReadAll(d); fmt.Sprint(err) != "the server answers 404 Not Found" {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAnApplianceTakesUpdatesAndOnlyFromTheWeb(t *testing.T) {
	t.Setenv(SocketVariable, "")
	if _, err := Install(t.Context(), strings.NewReader("")); !errors.Is(err, ErrAbsent) {
		t.Errorf("elsewhere: %v", err)
	}
	t.Setenv(SocketVariable, t.TempDir())
	if _, err := InstallFrom(t.Context(), "ftp://127.0.0.1/a.update"); !strings.Contains(fmt.Sprint(err), "starts with http") {
		t.Errorf("by FTP: %v", err)
	}
}

func TestHostname(t *testing.T) {
	for name, want := range map[string]string{"Press 7": "press-7", "Öl_Presse.2": "ol-presse-2", "": "gateway", "冲压": "gateway", strings.Repeat("a", 62) + " b": strings.Repeat("a", 62)} {
		if got := Hostname(name); got != want {
			t.Errorf("%q becomes %q, want %q", name, got, want)
		}
	}
}
