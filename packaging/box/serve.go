package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"log"
	"net"
	"os"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	"golang.org/x/sys/unix"

	"gateway/internal/appliance"
	"gateway/internal/durable"
	"gateway/packaging/box/slots"
	"gateway/packaging/tool"
)

const (
	lookEvery = 2 * time.Second
	// restartAfter lets the news of an installed update reach whoever sent it.
	restartAfter   = 3 * time.Second
	largestRequest = 256 << 10
)

// server answers the daemon, and trusts nothing that it says with more than the status and the trial.
type server struct {
	slots   *slots.Slots
	started time.Time
	restart func()
	rename  func(hostname string) error

	mu sync.Mutex
	// report is the daemon's last, and crash how it has ended since.
	report *appliance.Report
	crash  string
	// trial is nil while the slot is the good one.
	trial *slots.Trial
}

func serve() error {
	log.SetFlags(0)
	storage, err := findStorage()
	if err != nil {
		return err
	}
	s := &server{started: time.Now(), restart: restart, rename: rename}
	if s.slots, err = storage.slots(); err != nil {
		return err
	}
	if state, err := s.slots.State(); err != nil {
		return err
	} else if state.OnTrial {
		s.trial = &slots.Trial{Length: destination.Settings().Trial, Before: s.slots.Last().Before}
	}
	listeners, err := activation.Listeners()
	if len(listeners) != 1 {
		return errors.Join(err, errors.New("systemd has passed no socket"))
	}
	go s.watch(storage)
	for {
		conn, err := listeners[0].Accept()
		if err != nil {
			return err
		}
		go s.answer(conn)
	}
}

// impatientConn keeps a transfer that has stalled from blocking all later updates.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(into []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(appliance.StallTimeout)) // it fails only when Read will
	return c.Conn.Read(into)
}

func (s *server) answer(conn net.Conn) {
	defer conn.Close()
	input := bufio.NewReaderSize(impatientConn{conn}, largestRequest)
	var request appliance.Request
	line, err := input.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &request)
	}
	switch {
	case err != nil:
	case request.Install:
		if err = s.slots.Install(input, s.baseline()); err == nil {
			time.AfterFunc(restartAfter, s.restart)
		}
	default:
		err = s.hear(request)
	}
	state, stateErr := s.slots.State()
	answer := appliance.Answer{State: state}
	if err = errors.Join(err, stateErr); err != nil {
		log.Print(err)
		answer.Refusal, _ = errors.AsType[appliance.Refusal](err)
		answer.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(answer) // a daemon that has gone needs none
}

func (s *server) baseline() slots.Baseline {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := cmp.Or(s.report, &appliance.Report{})
	return slots.Baseline{Ports: managedPorts(), Idle: report.Problem != "", NoPage: report.PageProblem != ""}
}

func (s *server) hear(request appliance.Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if request.Crash != "" {
		if s.crash = "the gateway failed (" + request.Crash + ")"; s.trial != nil {
			s.trial.Fail(s.crash)
		}
	}
	if request.Report == nil {
		return nil
	}
	if s.report, s.crash = request.Report, ""; s.trial != nil {
		s.trial.Hear(time.Since(s.started), *s.report)
	}
	if s.report.Name == "" {
		return nil
	}
	return s.rename(appliance.Hostname(s.report.Name))
}

func rename(name string) error {
	if now, _ := os.Hostname(); now == name {
		return nil
	}
	return errors.Join(unix.Sethostname([]byte(name)), durable.WriteFile(hostnamePath, []byte(name)))
}

// judge ends the trial once there is a verdict.
func (s *server) judge() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trial == nil {
		return nil
	}
	switch keep, failure := s.trial.Verdict(time.Since(s.started), managedPorts()); {
	case failure != "":
		s.trial = nil
		log.Print("the trial has failed, because ", failure)
		defer s.restart()
		return s.slots.GiveUp(failure)
	case keep:
		err := s.slots.Keep()
		if err == nil {
			s.trial = nil
		}
		return err
	}
	return nil
}

func restart() {
	if err := tool.Run("systemctl", "start", "--no-block", "--job-mode=replace-irreversibly", "reboot.target"); err != nil {
		// Nothing that was acknowledged depends on a clean stop.
		log.Print(err)
		unix.Sync()
		log.Print(unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART))
	}
}

// watch keeps the console and the card up to date. A cable that keeps coming loose must not wear out the card.
func (s *server) watch(storage storage) {
	const eagerFor, eagerEvery, laterEvery = 10 * time.Minute, 5 * time.Second, time.Minute
	var shown string
	next := time.Now().Add(eagerEvery)
	for now := range time.Tick(lookEvery) {
		if err := s.judge(); err != nil {
			log.Print(err)
		}
		if now.Before(next) {
			continue
		}
		if text := s.status().String(); text != shown {
			if shown, next = text, now.Add(eagerEvery); now.Sub(s.started) > eagerFor {
				next = now.Add(laterEvery)
			}
			if err := storage.writeStatus(text); err != nil {
				log.Print(err)
			}
			announce("\n" + text)
		}
	}
}
