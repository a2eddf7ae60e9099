package fleet

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"

	"gateway/internal/appliance"
	"gateway/internal/remote"
)

// updater stands in for the appliance's root program, which only an image has.
type updater struct {
	mu        sync.Mutex
	last      *appliance.Update
	installed []string
}

func startUpdater(b *box) *updater {
	u, path := &updater{}, filepath.Join(b.t.TempDir(), "s")
	listener, err := net.Listen("unix", path)
	check(b.t, err)
	b.t.Cleanup(func() { listener.Close() })
	b.Env = append(b.Env, appliance.SocketVariable+"="+path)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			u.answer(conn)
		}
	}()
	return u
}

func (u *updater) answer(conn net.Conn) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	line, _ := in.ReadBytes('\n')
	body, _ := io.ReadAll(in)
	u.mu.Lock()
	defer u.mu.Unlock()
	if request := (appliance.Request{}); json.Unmarshal(line, &request) == nil && request.Install {
		u.installed, u.last = append(u.installed, string(body)), &appliance.Update{Outcome: appliance.Pending}
	}
	_ = json.NewEncoder(conn).Encode(appliance.Answer{State: appliance.State{Last: u.last}})
}

// reboot ends the update that the box has just installed.
func (u *updater) reboot(b *box, end appliance.Update) {
	b.awaitStatus("restarting", func(s remote.Status) bool { return s.Update != nil && s.Update.Outcome == remote.OnTrial })
	b.Kill()
	u.mu.Lock()
	u.last = &end
	u.mu.Unlock()
	b.boot()
}

func TestUpdateOrders(t *testing.T) {
	f := newFleet(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }))
	defer site.Close()
	a := f.newBox("a")
	u := startUpdater(a)
	a.boot()

	order := f.start("update", site.URL+"/2", "--box", "a")
	u.reboot(a, appliance.Update{Version: "2", Outcome: appliance.Kept})
	contains(t, f.exits(0, order), "a: applied: version 2")

	order = f.start("update", site.URL+"/3", "--box", "a")
	u.reboot(a, appliance.Update{Version: "3", Outcome: appliance.FellBack, Reason: "it did not start"})
	contains(t, f.exits(1, order), "a: rolled back: it did not start")

	contains(t, a.answer("gateway/a/update", a.on(remote.Update)[0]).Reason, "too old")
	f.succeeds("keygen", "stranger")
	contains(t, f.fails("update", site.URL+"/4", "--box", "a", "--key", "stranger.key"), "a: refused", "not trusted")
	u.mu.Lock()
	expect(t, "installed", u.installed, []string{"/2", "/3"})
	u.mu.Unlock()

	f.startBox("b")
	contains(t, f.fails("update", site.URL+"/2", "--box", "b"), "b: failed", "does not run on the appliance")
}
