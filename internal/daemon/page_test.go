package daemon

import (
	"fmt"
	"log/slog"
	"syscall"
	"testing"

	"gateway/config"
	"gateway/internal/web"
)

func TestThePageWaitsOnlyForAnAddressThatIsStillToCome(t *testing.T) {
	for failure, waits := range map[syscall.Errno]bool{syscall.EADDRNOTAVAIL: true, syscall.EADDRINUSE: false} {
		d := &daemon{Options: Options{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}}
		d.page = newPage(d, &web.Logs{})
		d.page.open = func(config.Web) (*web.Listener, error) { return nil, fmt.Errorf("bind: %w", failure) }
		d.page.listen(config.Web{Listen: "127.0.0.1:0"})
		d.page.retry()
		standIn := d.page.listener
		if problem := d.report().PageProblem; standIn == nil || (problem == "") != waits {
			t.Errorf("%v: the page is %v, and its problem %q", failure, standIn, problem)
		}
		d.page.open = d.page.server.Listen
		if d.page.retry(); (d.page.listener != standIn) != waits || d.page.early {
			t.Errorf("%v: the page is %v, and was %v", failure, d.page.listener, standIn)
		}
		d.page.close()
	}
}
