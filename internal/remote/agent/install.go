package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"gateway/config"
	"gateway/internal/remote"
	"gateway/internal/ruletest"
)

// testPatience is how long a bundle's rule tests may take together.
const testPatience = 5 * time.Minute

// install takes a bundle as far as the start of its trial.
func (a *Agent) install(ctx context.Context, o *order) {
	tried := func(m *memory) { m.Sequence = o.Sequence }
	if err := a.folder.checkPlaces(o.Files); err != nil {
		a.conclude(o.result, remote.Refused, err.Error(), tried)
		return
	}
	_, s := a.current()
	if s == nil {
		return
	}
	change, err := a.gather(o, s.ChunksOf(o.To))
	_, ofDisk := errors.AsType[*fs.PathError](err)
	switch {
	case ctx.Err() != nil || !a.stillDue(o): // a key may have been withdrawn during a trial or a long download
	case err == nil:
		a.try(ctx, o, change)
		a.dropIncoming()
		// A small box needs the memory back that a large model has passed through.
		debug.FreeOSMemory()
	case errors.Is(err, remote.ErrMisdescribed):
		a.conclude(o.result, remote.Refused, err.Error(), tried)
	case ofDisk:
		a.dropIncoming()
		a.conclude(o.result, remote.Failed, "the box cannot store "+err.Error(), tried)
	default:
		a.postpone(o)
		last := a.recall().Change
		if told := last != nil && last.ID == o.result.ID && last.Outcome == remote.Incomplete; !told && s.Alive().Err() == nil {
			a.conclude(o.result, remote.Incomplete, err.Error(), nil)
		}
	}
}

// try notes the trial on disk before it changes anything, so that no crash leaves a bundle running unwatched.
func (a *Agent) try(ctx context.Context, o *order, change config.Change) {
	a.changing.Lock()
	defer a.changing.Unlock()
	before := a.recall()
	t := trial{Result: o.result, Bundle: bundle{Sequence: o.Sequence, From: o.To, Files: map[string]string{}}, Earlier: before.Sequence}
	for name, file := range o.Files {
		if t.Bundle.Files[name] = file.SHA256; name != remote.ConfigFile && a.folder.hash(name) == "" {
			t.Added = append(t.Added, name)
		}
	}
	t.Bundle.Files[remote.ConfigFile] = config.Hash(change.Text)
	if maps.Equal(t.Bundle.Files, before.Bundle.Files) && len(a.drift()) == 0 && a.Store.Running().Hash != "" {
		a.conclude(o.result, remote.Applied, "the box already ran these files", func(m *memory) { m.Sequence, m.Bundle = o.Sequence, t.Bundle })
		return
	}
	t.Length, _ = o.TrialLength() // it was checked
	t.Before = a.baseline(ctx)
	var err error
	if t.Back, err = a.wayBack(); err == nil {
		err = a.remember(func(m *memory) { m.Sequence, m.Trial = o.Sequence, &t })
	}
	if err == nil {
		err = a.change(ctx, o, change)
	}
	switch {
	case err == nil:
		begun := t
		begun.Begun = true
		a.conclude(o.result, remote.OnTrial, "", func(m *memory) { m.Trial = &begun })
	case ctx.Err() == nil: // otherwise the next start finds that it was interrupted
		a.conclude(o.result, remote.Failed, err.Error(), func(m *memory) { m.Sequence, m.Trial = o.Sequence, nil })
	}
}

// wayBack returns the version that a failed trial returns to, or 0 if none has ever run.
func (a *Agent) wayBack() (int, error) {
	if running := a.Store.Running(); running.Number > 0 {
		return running.Number, nil
	} else if running.Hash != "" {
		// Running the file again enters it in the history, if there is room by now.
		if running, err := a.Store.Reload(context.Background()); err == nil && running.Number > 0 {
			return running.Number, nil
		}
		return 0, errors.New("the box cannot write its history, so it could not roll back")
	}
	versions, _ := a.Store.History() // one that cannot be read starts afresh
	if len(versions) == 0 {
		return 0, nil
	}
	return versions[len(versions)-1].Number, nil
}

func (a *Agent) change(ctx context.Context, o *order, change config.Change) error {
	const longestNote = 200
	redact := func(text string) string { return text }
	change.Origin, change.Author, change.Note = Origin, o.result.Signer, fmt.Sprintf("Bundle %d for %s", o.Sequence, o.To)
	if o.Note != "" {
		change.Note += ": " + shorten(o.Note, longestNote)
	}
	// This comes before any file is replaced, since a sink would go on writing to the one that is gone.
	for _, text := range [][]byte{a.Store.Latest(), change.Text} {
		if cfg, err := a.Store.Parse(text); err == nil {
			if err := a.folder.checkOutput(cfg, o.Files); err != nil {
				return err
			}
		}
	}
	change.Verify = func(cfg *config.Config) error {
		redact = cfg.Redact
		// The check and the tests have loaded the models, and those copies are to go before the ones that run are made.
		defer debug.FreeOSMemory()
		_, _, moveErr := loadMove(a.folder.dir)
		if err := errors.Join(moveErr, a.folder.checkSinks(cfg, a.stateDir())); err != nil {
			return err
		}
		return a.runTests(ctx, o.Files)
	}
	if _, err := a.Store.Change(ctx, change); err != nil {
		return errors.New(strings.ReplaceAll(redact(err.Error()), filepath.Clean(a.folder.dir)+"/", ""))
	}
	return nil
}

// runTests does what `gateway test` would in each of the bundle's folders that holds expected results.
func (a *Agent) runTests(ctx context.Context, files map[string]remote.File) error {
	ctx, cancel := context.WithTimeoutCause(ctx, testPatience, fmt.Errorf("the rule tests take longer than %v", testPatience))
	defer cancel()
	configs := map[string]bool{}
	for name := range files {
		if strings.HasSuffix(name, ruletest.ExpectedSuffix) {
			configs[path.Join(path.Dir(name), remote.ConfigFile)] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		results, err := ruletest.RunFile(ctx, a.folder.path(name), a.Catalog)
		for _, result := range results {
			if result.Failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", path.Join(path.Dir(name), result.Name+ruletest.ExpectedSuffix), result.Failure))
			}
		}
		if err != nil {
			return errors.Join(context.Cause(ctx), fmt.Errorf("a rule test fails: %w", err))
		}
	}
	return nil
}
