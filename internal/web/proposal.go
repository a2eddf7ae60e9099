package web

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gateway/config"
	"gateway/config/draft"
	"gateway/internal/spec"
)

// proposal is a configuration that a client is working on. Its text shows no stored secret.
type proposal struct {
	Text string `json:"text"`
	// Edits are made to the text first.
	Edits []draft.Edit `json:"edits,omitempty"`
}

func (p proposal) edited() (string, error) {
	text := lineEnds.Replace(p.Text)
	if len(text) > config.MaxSize {
		return "", badRequest("a configuration is at most %d MB", config.MaxSize>>20)
	}
	if len(p.Edits) == 0 {
		return text, nil
	}
	text, err := draft.Apply(text, p.Edits)
	if err != nil {
		return "", badRequest("%v", err)
	}
	return text, nil
}

// lineEnds makes a text's lines those that YAML sees, by which secrets are found.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func plain(text []byte) string { return lineEnds.Replace(string(text)) }

// storedTexts are the file, and the last version that ran.
func (s *Server) storedTexts() []string {
	file, _ := s.Store.Read() // a file that cannot be read holds no secret to put back
	return slices.Compact([]string{plain(file), plain(s.Store.Latest())})
}

// checker is the store's Check, or something more lenient.
type checker func(text []byte) (*config.Config, error)

// readable finds only the mistakes that show without building anything.
func (s *Server) readable(text []byte) (*config.Config, error) {
	cfg, err := s.Store.Parse(text)
	if err != nil {
		return nil, err
	}
	return cfg, cfg.Err()
}

// check puts the secrets back into a text, and finds its mistakes, which are the error.
func (s *Server) check(text string, check checker) (complete string, cfg *config.Config, err error) {
	stored := s.storedTexts()
	complete, found := s.secrets().Restore(text, stored...)
	if found == nil {
		found = append(s.pryings(complete, stored), s.secrets().Exposed(complete, config.BoxSecrets(filepath.Dir(s.Store.Path())), stored...)...)
	}
	if found == nil {
		cfg, err = check([]byte(complete))
		refusal, mistaken := errors.AsType[*config.Error](err)
		if !mistaken {
			return complete, cfg, err
		}
		found = refusal.Mistakes
	}
	paths, all := draft.Paths(complete), mistakes{}
	for _, m := range found {
		all = append(all, mistake{m.Line, m.Column, m.Message, paths[draft.Place{Line: m.Line, Column: m.Column}]})
	}
	return "", nil, all
}

// pryings finds new values that name a file with secrets, which a source or a variable would then give away.
func (s *Server) pryings(text string, stored []string) (found []spec.Mistake) {
	dir := filepath.Dir(s.Store.Path())
	private := []string{s.Store.Path(), "/proc"}
	for _, name := range []string{"history", "token", "access.json", certificateFile} {
		private = append(private, filepath.Join(s.DataDir, name))
	}
	beside, _ := os.ReadDir(dir)
	for _, entry := range beside {
		if config.BelongsToBox(entry.Name()) {
			private = append(private, filepath.Join(dir, entry.Name()))
		}
	}
	var known []draft.File
	for _, old := range stored {
		known = append(known, s.secrets().Files(old)...)
	}
	for _, file := range known {
		if file.Secret {
			private = append(private, spec.Resolve(dir, file.Name))
		}
	}
	for _, file := range s.secrets().Files(text) {
		// Restore has seen to it that a stored variable is used as before.
		asBefore := func(old draft.File) bool { old.Place = file.Place; return old == file }
		if !slices.ContainsFunc(known, asBefore) && isWithin(spec.Resolve(dir, file.Name), private) {
			found = append(found, spec.Mistake{Line: file.Line, Column: file.Column, Message: file.Name + " holds the gateway's secrets, so it cannot be named from here"})
		}
	}
	return found
}

// isWithin reports whether a file is one of some files, or in one of some folders, by whatever links.
func isWithin(path string, places []string) bool {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		info, _ := os.Stat(path)
		if slices.ContainsFunc(places, func(place string) bool { other, _ := os.Stat(place); return os.SameFile(info, other) }) {
			return true
		}
	}
	return false
}

// soundPart returns the proposal without whatever is unfinished beside one source, pipeline or sink.
func (s *Server) soundPart(p proposal, section, name string, check checker) (*config.Config, error) {
	text, err := p.edited()
	if err != nil {
		return nil, err
	}
	// Leaving a part out can be a mistake in those that read it. The first mistakes name the cause.
	const longestChain = 20
	var first error
	for range longestChain {
		_, cfg, err := s.check(text, check)
		found, mistaken := errors.AsType[mistakes](err)
		if !mistaken {
			return cfg, err
		}
		if first == nil {
			first = err
		}
		var paths [][]string
		for _, m := range found {
			paths = append(paths, m.Path)
		}
		var shrunk bool
		if text, shrunk = draft.Without(text, paths, []string{section, name}); !shrunk {
			break
		}
	}
	return nil, first
}
