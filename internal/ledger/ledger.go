// Package ledger makes the numbers add up: it counts what each part did with
// its events, and keeps the latest rejected ones for a person to look at.
// It belongs to one goroutine.
package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gateway/internal/codec"
)

// Outcomes that counters are kept under. Those that take a reason are written "outcome: reason".
const (
	Received  = "received"
	Repeated  = "repeated"
	Emitted   = "emitted"
	Queued    = "queued"
	Delivered = "delivered"
	// Folded events went into results such as windows or pairs. Made counts those results, and
	// at a source all but the first of one message's events.
	Folded = "folded"
	Made   = "made"
	// Dropped events were left out on purpose, as by a filter.
	Dropped = "dropped"
	// Rejected events or messages could not be used.
	Rejected = "rejected"
	// SetAside counts single values that could not be used, while their event went on.
	SetAside = "set aside"
	// Lost events were in the buffer or held by a step, and are no longer.
	Lost = "lost"
)

// Limits of the store of rejects.
const (
	RejectsPerPart = 1000
	EvidenceBytes  = 1024
)

// Counter counts one outcome of one part.
type Counter struct {
	N uint64
}

// Reject is something that could not be used.
type Reject struct {
	// Number orders rejects across parts and restarts.
	Number uint64 `json:"number"`
	// Time is when it was rejected, in nanoseconds since the epoch.
	Time   int64  `json:"time"`
	Part   string `json:"part"`
	Reason string `json:"reason"`
	Detail string `json:"detail"`
	// Evidence is the start of the message, or of the event as JSON.
	Evidence string `json:"evidence"`
	// Resendable says that all of a sink's event was stored, to be sent again.
	Resendable bool `json:"resendable"`
}

// Ledger holds every part's account.
type Ledger struct {
	// Now is the time that new rejects get.
	Now int64

	accounts    map[string]*Account
	lastReject  uint64
	savedReject uint64
}

// New returns an empty ledger.
func New() *Ledger { return &Ledger{accounts: map[string]*Account{}} }

// Account is what one part, such as "source line", has counted and rejected.
type Account struct {
	ledger   *Ledger
	part     string
	counters map[string]*Counter
	rejects  []Reject
}

// Account returns a part's account, opening it if need be.
func (l *Ledger) Account(part string) *Account {
	account := l.accounts[part]
	if account == nil {
		account = &Account{ledger: l, part: part, counters: map[string]*Counter{}}
		l.accounts[part] = account
	}
	return account
}

// Counter returns the counter of an outcome. Keep it, to count without a look-up.
func (a *Account) Counter(outcome string) *Counter {
	counter := a.counters[outcome]
	if counter == nil {
		counter = &Counter{}
		a.counters[outcome] = counter
	}
	return counter
}

// Because returns the counter of an outcome that has a reason. Reasons are
// short and few, such as "late"; whatever varies goes into a reject's detail.
func (a *Account) Because(outcome, reason string) *Counter { return a.Counter(outcome + ": " + reason) }

// Reject counts an event or message that could not be used, and keeps the evidence.
func (a *Account) Reject(reason, detail string, evidence []byte) {
	a.keep(Rejected, reason, detail, evidence, false)
}

// RejectResendable is Reject for an event that is stored whole.
func (a *Account) RejectResendable(reason, detail string, evidence []byte) {
	a.keep(Rejected, reason, detail, evidence, true)
}

// ForgetResendable removes the rejects that are about to be sent again. The next Save must be whole.
func (a *Account) ForgetResendable() { a.rejects = slices.DeleteFunc(a.rejects, isResendable) }

func isResendable(r Reject) bool { return r.Resendable }

// SetAside counts a value that could not be used while its event went on, and keeps the evidence.
func (a *Account) SetAside(reason, detail string, evidence []byte) {
	a.keep(SetAside, reason, detail, evidence, false)
}

func (a *Account) keep(outcome, reason, detail string, evidence []byte, resendable bool) {
	a.Because(outcome, reason).N++
	a.ledger.lastReject++
	a.store(Reject{
		Number: a.ledger.lastReject, Time: a.ledger.Now, Part: a.part,
		Reason: reason, Detail: excerpt([]byte(detail)), Evidence: excerpt(evidence), Resendable: resendable,
	})
}

func (a *Account) store(reject Reject) {
	a.rejects = append(a.rejects[max(0, len(a.rejects)+1-RejectsPerPart):], reject)
}

func excerpt(text []byte) string {
	cut := strings.ToValidUTF8(string(text[:min(len(text), EvidenceBytes)]), "\uFFFD")
	if len(text) > EvidenceBytes {
		cut += "…"
	}
	return cut
}

// Counts returns the part's counters that are not zero.
func (a *Account) Counts() map[string]uint64 {
	counts := map[string]uint64{}
	for outcome, counter := range a.counters {
		if counter.N > 0 {
			counts[outcome] = counter.N
		}
	}
	return counts
}

// Keep closes the accounts of all but the given parts, unless they hold events that can be sent again.
func (l *Ledger) Keep(parts []string) {
	maps.DeleteFunc(l.accounts, func(part string, a *Account) bool {
		return !slices.Contains(parts, part) && !slices.ContainsFunc(a.rejects, isResendable)
	})
}

// Rejects lists the kept rejects, oldest first.
func (l *Ledger) Rejects() []Reject { return l.rejectsAfter(0) }

func (l *Ledger) rejectsAfter(number uint64) []Reject {
	var rejects []Reject
	for _, account := range l.accounts {
		first := len(account.rejects)
		for first > 0 && account.rejects[first-1].Number > number {
			first--
		}
		rejects = append(rejects, account.rejects[first:]...)
	}
	slices.SortFunc(rejects, func(a, b Reject) int { return cmp.Compare(a.Number, b.Number) })
	return rejects
}

// Save writes every counter, and the rejects: all of them, or only those since the last Save.
func (l *Ledger) Save(w *codec.Writer, whole bool) {
	w.Len(len(l.accounts))
	for part, account := range l.accounts {
		w.Text(part)
		w.Len(len(account.counters))
		for outcome, counter := range account.counters {
			w.Text(outcome)
			w.Uint(counter.N)
		}
	}
	if whole {
		l.savedReject = 0
	}
	rejects := l.rejectsAfter(l.savedReject)
	l.savedReject = l.lastReject
	w.Len(len(rejects))
	for _, reject := range rejects {
		w.Uint(reject.Number)
		w.Int(reject.Time)
		w.Text(reject.Part)
		w.Text(reject.Reason)
		w.Text(reject.Detail)
		w.Text(reject.Evidence)
		w.Bool(reject.Resendable)
	}
}

// Load applies what Save wrote.
func (l *Ledger) Load(r *codec.Reader) {
	for range r.Len() {
		account := l.Account(r.Text())
		for range r.Len() {
			counter := account.Counter(r.Text())
			counter.N = r.Uint()
		}
	}
	for range r.Len() {
		reject := Reject{Number: r.Uint(), Time: r.Int(), Part: r.Text(), Reason: r.Text(), Detail: r.Text(), Evidence: r.Text(), Resendable: r.Bool()}
		l.Account(reject.Part).store(reject)
		l.lastReject, l.savedReject = reject.Number, reject.Number
	}
}

// Clear zeroes every counter and forgets the rejects. Accounts and counters stay valid.
func (l *Ledger) Clear() {
	for _, account := range l.accounts {
		account.rejects = nil
		for _, counter := range account.counters {
			counter.N = 0
		}
	}
	l.lastReject, l.savedReject = 0, 0
}
