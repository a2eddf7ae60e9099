package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"gateway/internal/spec"
)

// The limits of a script.
const (
	maxCallTime  = time.Second
	maxMemory    = 64 << 20
	maxCallDepth = 1000
	// maxStrikes is how often a script may run away before it is stopped for good.
	maxStrikes = 3
	// patrolEvery is how often a running script is looked at.
	patrolEvery = 2 * time.Millisecond
)

var (
	errRunaway = errors.New("the script ran away")
	errSlow    = fmt.Errorf("%w: one call took more than %v", errRunaway, maxCallTime)
	errGreedy  = fmt.Errorf("%w: it took more than %d MB", errRunaway, maxMemory>>20)
)

// goja cannot interrupt a regular expression that backtracks, and has no setting for its time limit but this.
func init() { regexp2.DefaultMatchTimeout = 3 * maxCallTime / 2 }

// confinement runs before a script. A built-in function cannot be interrupted, so it
// caps those that can take any amount of memory or time in one call.
var confinement = goja.MustCompile("confinement", `(function () {
	var most = 4e6, apply = Reflect.apply;
	function check(size) { if (size > most) throw new RangeError("more than " + most + " items at once"); }
	function cap(owner, name, size) {
		var original = owner[name];
		owner[name] = function () { check(size(this, arguments)); return apply(original, this, arguments); };
	}
	function lengthOf(x) { return x == null ? 0 : x.length || 0; }
	function total(self, args) {
		for (var sum = lengthOf(self), i = 0; i < args.length; i++) sum += lengthOf(args[i]);
		return sum;
	}
	cap(String.prototype, "repeat", function (self, args) { return self.length * args[0]; });
	["padStart", "padEnd"].forEach(function (name) { cap(String.prototype, name, function (_, args) { return args[0]; }); });
	// A timestamp used as an index is enough to make an array of billions.
	Reflect.ownKeys(Array.prototype).forEach(function (name) {
		if (typeof [][name] === "function" && !/^(constructor|push|pop|at)$/.test(String(name))) cap(Array.prototype, name, total);
	});
	Object.defineProperty(Array.prototype, "toJSON", {writable: true, value: function () { check(this.length); return this; }});
	cap(Array.prototype, "join", function (self, args) { return self.length * (1 + lengthOf(args[0])); });
	cap(Array, "from", function (_, args) { return lengthOf(args[0]); });
	cap(Function.prototype, "apply", function (_, args) { return lengthOf(args[1]); });
	Object.getOwnPropertyNames(globalThis).forEach(function (name) {
		if (!/.Array$|^ArrayBuffer$/.test(name)) return;
		globalThis[name] = new Proxy(globalThis[name], {construct: function (target, args) {
			check(typeof args[0] === "object" ? lengthOf(args[0]) : args[0]);
			return Reflect.construct(target, args);
		}});
	});
	globalThis.console = {log: function () {}, warn: function () {}, error: function () {}};
})()`, false)

// sandbox runs one script, without I/O, and stops it if it runs away.
type sandbox struct {
	program *goja.Program
	vm      *goja.Runtime
	// generation tells objects of this runtime from those of one that was thrown away.
	generation int
	strikes    int
	stopped    error
	// settled is the live heap at the last time that the script was found not to be hoarding.
	settled uint64

	// calls tells the patrol one call from the next.
	calls    atomic.Uint64
	swollen  atomic.Bool
	mu       sync.Mutex
	running  *goja.Runtime
	patrols  bool
	hoarding uint64
	// verdict is why the patrol has interrupted the current run.
	verdict error
}

// object is an instance of a script's main.
type object struct {
	generation                                                 int
	this                                                       *goja.Object
	accumulate, deaccumulate, deaccumulateState, computeResult goja.Callable
}

func newSandbox(file spec.File) (*sandbox, error) {
	// A source map comment would make the parser read a file.
	tree, err := goja.Parse(filepath.Base(file.Path), string(file.Data), parser.WithDisableSourceMaps)
	if err != nil {
		return nil, err
	}
	s := &sandbox{}
	if s.program, err = goja.CompileAST(tree, false); err != nil {
		return nil, err
	}
	return s, s.run(func() { s.construct() })
}

func (s *sandbox) owns(o *object) bool { return o != nil && o.generation == s.generation }

// run calls into the script, and turns whatever goes wrong there into an error.
func (s *sandbox) run(calls func()) error {
	if s.swollen.Swap(false) && s.vm != nil {
		s.weigh()
	}
	if s.stopped != nil {
		return s.stopped
	}
	err := s.guarded(calls)
	if errors.Is(err, errRunaway) {
		s.discard()
		if s.strikes++; s.strikes == maxStrikes {
			s.stop(err)
		}
	}
	return err
}

func (s *sandbox) stop(cause error) {
	s.stopped = fmt.Errorf("it is stopped until the gateway restarts or the configuration is applied, because %w", cause)
}

func (s *sandbox) discard() { s.vm, s.generation = nil, s.generation+1 }

func (s *sandbox) guarded(calls func()) (err error) {
	fresh := s.vm == nil
	if fresh {
		s.vm, s.settled = goja.New(), liveHeap()
		s.vm.SetMaxCallStackSize(maxCallDepth)
		s.vm.SetParserOptions(parser.WithDisableSourceMaps)
	}
	_ = s.watch(s.vm) // the run before has taken its verdict
	defer func() {
		if thrown := recover(); thrown != nil {
			err = explain(thrown)
		}
		if verdict := s.watch(nil); err != nil {
			err = cmp.Or(verdict, err)
		}
		s.vm.ClearInterrupt()
	}()
	if fresh {
		for _, program := range []*goja.Program{confinement, s.program} {
			_, err := s.vm.RunProgram(program)
			must(err)
		}
	}
	calls()
	return nil
}

// explain spells out what was thrown. That may run the script's own toString, so the patrol must still be watching.
func explain(thrown any) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it threw something that cannot be shown")
		}
	}()
	switch thrown := thrown.(type) {
	case *goja.StackOverflowError:
		return fmt.Errorf("%w: its calls nest more than %d deep", errRunaway, maxCallDepth)
	case error:
		return errors.New(thrown.Error())
	}
	return fmt.Errorf("%v", thrown)
}

// must hands a failure to run, as goja itself does with what a script throws.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (s *sandbox) call(method goja.Callable, this goja.Value, args ...goja.Value) goja.Value {
	s.calls.Add(1)
	result, err := method(this, args...)
	must(err)
	return result
}

func (s *sandbox) construct() *object {
	main, ok := goja.AssertConstructor(s.vm.Get("main"))
	if !ok {
		panic(errors.New("it needs a constructor, function main()"))
	}
	this, err := main(nil)
	must(err)
	method := func(name string, required bool) goja.Callable {
		found, ok := goja.AssertFunction(this.Get(name))
		if !ok && required {
			panic(fmt.Errorf("main() must set this.%s to a function", name))
		}
		return found
	}
	s.call(method("init", true), this)
	return &object{
		s.generation, this,
		method("accumulate", true), method("deaccumulate", false), method("deaccumulateState", false), method("computeResult", true),
	}
}

// watch tells the patrol which runtime is running, if any, and returns its verdict on the run before.
func (s *sandbox) watch(vm *goja.Runtime) (verdict error) {
	s.calls.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running, s.hoarding = vm, s.settled+maxMemory
	if vm != nil && !s.patrols {
		s.patrols = true
		go s.patrol()
	}
	verdict, s.verdict = s.verdict, nil
	return verdict
}

// patrol interrupts a call that runs away, and ends when the script is at rest.
func (s *sandbox) patrol() {
	var call, heapAtStart uint64
	var taken time.Duration
	for {
		asleep := time.Now()
		time.Sleep(patrolEvery)
		taken += min(time.Since(asleep), maxCallTime/20) // a box that stalls is no runaway
		s.mu.Lock()
		heap := liveHeap()
		s.swollen.Store(heap > s.hoarding)
		switch now := s.calls.Load(); {
		case now != call:
			call, heapAtStart, taken = now, heap, 0
		case s.running == nil:
			s.patrols = false
			s.mu.Unlock()
			return
		case heap > heapAtStart+maxMemory:
			s.verdict = errGreedy
		case taken > maxCallTime:
			s.verdict = errSlow
		}
		if s.verdict != nil {
			s.running.Interrupt(s.verdict)
		}
		s.mu.Unlock()
	}
}

// weigh finds out whether it is the script that has made the heap grow. Nothing tells the size of
// a runtime but letting go of it, which is safe, since every object can be built again from its inputs.
func (s *sandbox) weigh() {
	runtime.GC()
	before := liveHeap()
	if before <= s.settled+maxMemory {
		return
	}
	s.discard()
	runtime.GC()
	if before > liveHeap()+maxMemory {
		s.stop(errGreedy)
	}
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
