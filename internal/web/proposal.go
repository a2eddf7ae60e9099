package web

import (
	"errors"
	"slices"
	"strings"

	"gateway/config"
	"gateway/config/draft"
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

// checker is the store's Build, or a configuration's Err, which is more lenient.
type checker func(*config.Config) error

// check puts the secrets back into a text, and finds its mistakes, which are the error.
func (s *Server) check(text string, check checker) (complete string, cfg *config.Config, err error) {
	resolve, public := config.Variables(s.Store.Path())
	complete, found := s.secrets().Restore(text, draft.Stored{Texts: s.storedTexts(), Resolve: resolve, Public: public})
	if found == nil {
		if cfg, err = s.Store.Parse([]byte(complete)); err == nil {
			found = s.filesOutOfReach(cfg)
		}
	}
	if found == nil {
		if err == nil {
			err = check(cfg)
		}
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
