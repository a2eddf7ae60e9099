// Package appliance is how the daemon, which has no privileges, talks to the
// small program that runs as root on the appliance image (packaging/box).
//
// Each connection to that program's socket carries a Request as a line of JSON,
// then the update if it is one, and gets an Answer.
package appliance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// The variables that the box sets for the daemon.
const (
	// SocketVariable holds the path of the root program's socket.
	SocketVariable = "GATEWAY_BOX"
	// FormatVariable, during a trial, holds the newest format of the buffer that the other slot reads.
	FormatVariable = "GATEWAY_BUFFER_FORMAT"
)

// LargestUpdate is more than a slot holds.
const LargestUpdate = 400 << 20

// ErrAbsent is the answer on any other machine.
var ErrAbsent = errors.New("this gateway does not run on the appliance image, so update it the way it was installed")

// Refusal says why an update is not taken. The box is as it was.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The outcomes of an Update.
const (
	Pending  = "pending"
	Kept     = "kept"
	FellBack = "fell back"
)

// Update is how an update went.
type Update struct {
	Version string `json:"version"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitempty"`
}

// State is what the box runs.
type State struct {
	Version string  `json:"version"`
	Slot    string  `json:"slot"`
	OnTrial bool    `json:"on_trial"`
	Last    *Update `json:"last,omitempty"`
}

// Words tells a person how the last update stands.
func (s State) Words() string {
	switch {
	case s.OnTrial:
		return fmt.Sprintf("Version %s is on trial, and is kept if it stays healthy.", s.Version)
	case s.Last == nil:
		return "No update has been installed."
	case s.Last.Outcome == Pending:
		return fmt.Sprintf("Version %s is installed, and the box restarts to try it.", s.Last.Version)
	case s.Last.Outcome == FellBack:
		return fmt.Sprintf("The box fell back from version %s, because %s.", s.Last.Version, s.Last.Reason)
	}
	return fmt.Sprintf("Version %s passed its trial, and is kept.", s.Last.Version)
}

// Report is a sign of life from the daemon, with what the box tells the person in front of it.
type Report struct {
	Name string `json:"name"`
	// Listen is the page's address, and Certificate the SHA-256 of its certificate.
	Listen      string `json:"listen"`
	Certificate string `json:"certificate"`
	SetupCode   string `json:"setup_code"`
	// Problem says why nothing is collected, and Mistakes what else is wrong in the box's files.
	Problem  string   `json:"problem"`
	Mistakes []string `json:"mistakes"`
	// PageProblem says why the page is not at Listen, unless the network is to blame.
	PageProblem string `json:"page_problem"`
}

// Request asks for the State. At most one of its fields is set.
type Request struct {
	Install bool    `json:"install,omitempty"`
	Report  *Report `json:"report,omitempty"`
	// Crash says how the daemon ended.
	Crash string `json:"crash,omitempty"`
}

// Answer is the State after a Request, or why that failed.
type Answer struct {
	State   State   `json:"state"`
	Refusal Refusal `json:"refusal,omitempty"`
	Error   string  `json:"error,omitempty"`
}

// Present reports whether this is an appliance.
func Present() bool { return os.Getenv(SocketVariable) != "" }

// FormatLimit returns the newest format of the buffer that may be written, or 0 for any.
func FormatLimit() int {
	format, _ := strconv.Atoi(os.Getenv(FormatVariable))
	return format
}

// Current returns what the box runs, and how the last update went.
func Current(ctx context.Context) (State, error) { return Ask(ctx, Request{}) }

// Ask sends a request that has no update with it.
func Ask(ctx context.Context, request Request) (State, error) {
	return exchange(ctx, request, strings.NewReader(""))
}

// Install returns once an update is verified and written. The box then restarts, and tries it.
func Install(ctx context.Context, update io.Reader) (State, error) {
	return exchange(ctx, Request{Install: true}, update)
}

func exchange(ctx context.Context, request Request, body io.Reader) (State, error) {
	if !Present() {
		return State{}, ErrAbsent
	}
	conn, err := new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: os.Getenv(SocketVariable)})
	if err != nil {
		return State{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	// Writing fails once the box has refused, and its answer says why.
	source := &watchedReader{Reader: body}
	if json.NewEncoder(conn).Encode(request) == nil {
		_, _ = io.Copy(conn, source)
		_ = conn.CloseWrite()
	}
	var answer Answer
	switch err := json.NewDecoder(conn).Decode(&answer); {
	case err != nil:
		return State{}, cmp.Or(ctx.Err(), fmt.Errorf("the updater did not answer: %w", err))
	case answer.Refusal != "" && source.err != nil:
		return answer.State, fmt.Errorf("the update did not arrive whole: %w", source.err)
	case answer.Refusal != "":
		return answer.State, answer.Refusal
	case answer.Error != "":
		return answer.State, errors.New(answer.Error)
	}
	return answer.State, nil
}

// watchedReader tells a failure to read from one to write, which io.Copy does not.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(into []byte) (int, error) {
	n, err := w.Reader.Read(into)
	if err != io.EOF {
		w.err = err
	}
	return n, err
}

var (
	accents  = regexp.MustCompile(`\pM`)
	notLabel = regexp.MustCompile(`[^a-z0-9]+`)
)

const longestLabel = 63

// Hostname makes a configuration's name fit for the network.
func Hostname(name string) string {
	label := notLabel.ReplaceAllString(accents.ReplaceAllString(norm.NFKD.String(strings.ToLower(name)), ""), "-")
	return cmp.Or(strings.Trim(label[:min(len(label), longestLabel)], "-"), "gateway")
}
