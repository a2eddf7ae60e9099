package aas

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"gateway/internal/event"
)

// Server holds shells in memory, and serves them over the Part 2 API as an
// http.Handler. It is safe for concurrent use.
type Server struct {
	// ReadOnly refuses writes over HTTP. Set it before serving.
	ReadOnly bool

	mu     sync.RWMutex
	shells []*Shell
}

// NewServer takes over the shells.
func NewServer(shells ...*Shell) *Server { return &Server{shells: shells} }

// Update lets change alter the shells and their submodels, unseen by requests until it returns.
func (s *Server) Update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Get returns a value of the submodel with that id or idShort. It is missing if it is unset or absent.
func (s *Server) Get(submodel, path string) event.Value {
	s.mu.RLock()
	defer s.mu.RUnlock()
	element, err := s.element(submodel, path)
	if err != nil {
		return event.Value{}
	}
	value, _ := element.Value(time.UTC)
	return value
}

// Set changes a value of the submodel with that id or idShort.
func (s *Server) Set(submodel, path string, value event.Value) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	element, err := s.element(submodel, path)
	if err != nil {
		return err
	}
	return element.Assign(value, time.UTC)
}

func (s *Server) element(name, path string) (*Element, error) {
	submodels := s.submodels()
	i := slices.IndexFunc(submodels, func(submodel *Submodel) bool { return submodel.ID == name || submodel.IDShort == name })
	if i >= 0 {
		if element := submodels[i].Find(path); element != nil {
			return element, nil
		}
	}
	return nil, fmt.Errorf("%w element %s in a submodel %s", ErrNotFound, path, name)
}

func (s *Server) submodels() (all []*Submodel) {
	for _, shell := range s.shells {
		all = append(all, shell.Submodels...)
	}
	return all
}
