package processing

import (
	"time"

	"gateway/internal/event"
	"gateway/internal/health"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/processing/expr"
)

// Env is a step's surroundings.
type Env struct {
	// ID stands for the step's settings and all that feeds it. It is set once
	// every step is built, and is the same after a restart.
	ID string
	// Next takes the step's results.
	Next Receiver
	// Clock is kept up to date by whoever runs the step. Read it through Env each
	// time: the pointer is final only once every step is built.
	Clock *Clock
	// Down reports whether an event's source is disconnected right now.
	Down func(source event.Name) bool
	// Zone is the configuration's time zone.
	Zone *time.Location
	// Scripts are the configuration's aggregates written in JavaScript. Use Script to take one.
	Scripts spec.Map[spec.File]
	// Lists says that fields may be lists, so that naming few of them is no mistake.
	Lists bool
	// MaxKeys is the most keys that the step may hold.
	MaxKeys int
	// Account counts whatever the step does not pass on or fold into a result.
	Account *ledger.Account
	Health  health.Reporter

	// Needs are the groups of fields that the step has said it reads from one
	// event. Fields that never arrive, or never together, become a warning.
	Needs [][]event.Name
	// Files are contents that the step's state belongs to, beyond the Files in its settings.
	Files [][]byte
}

// Need resolves fields that the step reads together from its main input.
func (env *Env) Need(names ...string) []event.Slot {
	slots := make([]event.Slot, len(names))
	group := make([]event.Name, len(names))
	for i, name := range names {
		slots[i] = event.NewSlot(name)
		group[i] = slots[i].Name
	}
	env.Needs = append(env.Needs, group)
	return slots
}

// Compile builds the expression of a setting, over the step's main input.
func (env *Env) Compile(setting string, text spec.Expr) (expr.Eval, error) {
	return env.compile(setting, text, env.Scope())
}

// CompileLasting is Compile for a condition that lasts: it is missing, not false, where a reading is.
func (env *Env) CompileLasting(setting string, text spec.Expr) (expr.Eval, error) {
	scope := env.Scope()
	scope.KeepMissing = true
	return env.compile(setting, text, scope)
}

// CompileWith is Compile with names that the step supplies itself. For any other, field returns nil.
func (env *Env) CompileWith(setting string, text spec.Expr, field func(name string) expr.Eval) (expr.Eval, error) {
	scope := env.Scope()
	scope.Field = func(name string) (expr.Eval, error) { return field(name), nil }
	return env.compile(setting, text, scope)
}

// Scope returns the surroundings of the step's expressions.
func (env *Env) Scope() expr.Scope {
	return expr.Scope{Zone: env.Zone, Aggregates: env.Scripts.Names()}
}

func (env *Env) compile(setting string, text spec.Expr, scope expr.Scope) (expr.Eval, error) {
	program, err := expr.Compile(string(text), scope)
	if err != nil {
		return nil, spec.Errorf(setting, "%w", err)
	}
	env.Needs = append(env.Needs, program.Needs...)
	return program.Eval, nil
}

// Script returns a script by its name, and ties the step's state to its content.
func (env *Env) Script(name string) (spec.File, bool) {
	for _, script := range env.Scripts {
		if script.Name == name {
			env.Files = append(env.Files, script.Value.Data)
			return script.Value, true
		}
	}
	return spec.File{}, false
}

// Output resolves the name of a field that the step writes.
func Output(setting, name string) (event.Slot, error) {
	if name == "time" || name == "" {
		return event.Slot{}, spec.Errorf(setting, "a field cannot be called %q; choose another name", name)
	}
	return event.NewSlot(name), nil
}

// Dropped returns the counter of events that the step leaves out on purpose.
func (env *Env) Dropped(reason string) *ledger.Counter {
	return env.Account.Because(ledger.Dropped, reason)
}

// Folded returns the counter of events that go into the step's own results, and not on.
func (env *Env) Folded() *ledger.Counter { return env.Account.Counter(ledger.Folded) }

// Made returns the counter of events that the step emits without having received them.
func (env *Env) Made() *ledger.Counter { return env.Account.Counter(ledger.Made) }

// SetAside is Reject for an event of a Side, which goes on in its own stream.
func (env *Env) SetAside(reason, detail string, e *event.Event) {
	env.Account.SetAside(reason, detail, e.AppendJSON(nil))
}

// Reject counts an event that the step cannot use, and keeps it where a person can see it.
func (env *Env) Reject(reason, detail string, e *event.Event) {
	env.Account.Reject(reason, detail, e.AppendJSON(nil))
}
