package web

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"gateway/config"
	"gateway/config/draft"
	"gateway/internal/preview"
	"gateway/internal/spec"
)

// newSecret stands in a difference for a secret that was just entered.
const newSecret = spec.Mask + "new"

// document is a configuration as a client sees it.
type document struct {
	Text     string      `json:"text"`
	Outline  draft.Value `json:"outline"`
	Mistakes mistakes    `json:"mistakes"`
}

func (s *Server) documentOf(text string) (document, error) {
	_, _, err := s.check(text, s.Store.Build)
	found, mistaken := errors.AsType[mistakes](err)
	if mistaken {
		err = nil
	}
	return document{text, draft.Outline(text), append(mistakes{}, found...)}, err
}

// standing says which file is stored, and which version runs.
type standing struct {
	Hash    string         `json:"hash"`
	Running config.Version `json:"running"`
}

func (s *Server) standing(call, nothing) (standing, error) {
	text, err := s.Store.Read()
	return s.standingOf(text), err
}

func (s *Server) standingOf(file []byte) standing {
	return standing{s.fingerprint(config.Hash(file)), s.shown(s.Store.Running())}
}

type storedDocument struct {
	document
	standing
	Path           string      `json:"path"`
	RunningOutline draft.Value `json:"running_outline"`
}

func (s *Server) hidden(text []byte) string { return s.secrets().Hide(plain(text), spec.Mask) }

func (s *Server) runningText() []byte {
	if s.Store.Running().Hash == "" {
		return nil
	}
	return s.Store.Latest()
}

func (s *Server) configuration(call, nothing) (storedDocument, error) {
	text, err := s.Store.Read()
	if err != nil {
		return storedDocument{}, err
	}
	file, err := s.documentOf(s.hidden(text))
	return storedDocument{file, s.standingOf(text), s.Store.Path(), draft.Outline(s.hidden(s.runningText()))}, err
}

func (s *Server) edit(_ call, p proposal) (document, error) {
	text, err := p.edited()
	if err != nil {
		return document{}, err
	}
	return s.documentOf(text)
}

type merger struct {
	Text string `json:"text"`
	// Original is the text from which Text was made.
	Original string `json:"original"`
}

func (s *Server) merge(_ call, m merger) (document, error) {
	file, err := s.Store.Read()
	if err != nil {
		return document{}, err
	}
	merged, err := draft.Merge(m.Original, m.Text, s.hidden(file))
	if err != nil {
		return document{}, failure{http.StatusConflict, "your changes and the other ones cannot be combined: " + err.Error()}
	}
	return s.documentOf(merged)
}

type plan struct {
	Difference string `json:"difference"`
	preview.Effects
}

func (s *Server) plan(c call, p proposal) (result plan, err error) {
	text, err := p.edited()
	if err != nil {
		return result, err
	}
	_, after, err := s.check(text, s.Store.Build)
	if err != nil {
		return result, err
	}
	file, _ := s.Store.Read()
	old, running := s.hidden(file), s.runningText()
	if old == text {
		old = s.hidden(running) // the file was changed on the box, and does not run yet
	}
	result.Difference = difference(old, s.secrets().Hide(text, newSecret))
	before, err := s.Store.Check(running)
	if err != nil {
		before, _ = s.Store.Parse(nil) // a file that it names is gone, so there is nothing to compare with
	}
	result.Effects, err = s.previewer.Compare(c.Context(), before, after)
	return result, err
}

// difference is the hunks of a unified diff.
func difference(before, after string) string {
	const headerLines = 3
	lines := strings.SplitAfterN(string(diff.Diff("before", []byte(before), "after", []byte(after))), "\n", headerLines+1)
	return lines[len(lines)-1]
}

type order struct {
	// Base is the hash of the file that the client has seen.
	Base string `json:"base"`
	Note string `json:"note,omitempty"`
}

func (s *Server) changeOf(c call, o order) (config.Change, error) {
	const longestNote = 200
	file, err := s.Store.Read()
	switch {
	case err != nil:
	case o.Base == "":
		err = badRequest("give base, the hash from GET /api/config, so that nobody's change is overwritten")
	case o.Base != s.fingerprint(config.Hash(file)):
		err = config.ErrConflict
	case len([]rune(o.Note)) > longestNote:
		err = badRequest("a note has at most %d characters", longestNote)
	}
	who := memberOf(c.Request)
	return config.Change{Base: config.Hash(file), Origin: who.origin, Author: who.author, Note: o.Note}, err
}

type application struct {
	proposal
	order
}

func (s *Server) apply(c call, a application) (config.Version, error) {
	change, err := s.changeOf(c, a.order)
	if err != nil {
		return config.Version{}, err
	}
	text, err := a.edited()
	if err == nil {
		text, _, err = s.check(text, s.Store.Build)
	}
	change.Verify = func(cfg *config.Config) error { return s.checkMove(c, cfg.Web.Listen) }
	if err != nil {
		return config.Version{}, err
	}
	change.Text = []byte(text)
	version, err := s.Store.Change(c.Context(), change)
	return s.shown(version), err
}

func (s *Server) rollBack(c call, o order) (config.Version, error) {
	n, err := number(c.PathValue("number"))
	if err != nil {
		return config.Version{}, err
	}
	change, err := s.changeOf(c, o)
	if err != nil {
		return config.Version{}, err
	}
	version, err := s.Store.Rollback(c.Context(), n, change)
	return s.shown(version), err
}

func (s *Server) history(call, nothing) ([]config.Version, error) {
	versions, err := s.Store.History()
	shown := []config.Version{}
	for _, version := range slices.Backward(versions) {
		shown = append(shown, s.shown(version))
	}
	return shown, err
}

type pastVersion struct {
	Text string `json:"text"`
	// Difference is from the version before it.
	Difference string `json:"difference"`
}

func (s *Server) version(c call, _ nothing) (pastVersion, error) {
	n, err := number(c.PathValue("number"))
	if err != nil {
		return pastVersion{}, err
	}
	text, err := s.Store.Text(n)
	earlier, _ := s.Store.Text(n - 1) // the oldest is all new
	return pastVersion{s.hidden(text), difference(s.hidden(earlier), s.hidden(text))}, err
}

// fingerprint stands for a file's hash, from which a client could work out a weak secret by trial. It lasts until a restart.
func (s *Server) fingerprint(hash string) string {
	if hash == "" {
		return ""
	}
	return config.Hash([]byte(s.Access.LocalToken() + hash))
}

func (s *Server) shown(version config.Version) config.Version {
	version.Hash, version.Replaced = s.fingerprint(version.Hash), nil
	return version
}
