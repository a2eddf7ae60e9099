package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"gateway/internal/engine"
	"gateway/internal/ledger"
)

// events are a stream's latest.
type events struct {
	Events []json.RawMessage `json:"events"`
	// Next asks for those that follow.
	Next string `json:"next"`
	// Thinned says that some events were left out, because the stream is fast.
	Thinned bool `json:"thinned"`
}

// events is polled, so that a browser which stalls holds nothing in the gateway.
func (s *Server) events(c call, _ nothing) (events, error) {
	e, err := s.engine()
	if err != nil {
		return events{}, err
	}
	name := c.PathValue("name")
	streams, err := e.Recent(c.Context(), name)
	latest, found := streams[name]
	if err != nil {
		return events{}, err
	} else if !found {
		return events{}, failure{http.StatusNotFound, fmt.Sprintf("no source or pipeline called %q is running", name)}
	}
	// Numbers start again with each start of the gateway, and each change to the stream.
	run := s.fingerprint(latest.ID)[:12] + "."
	from, err := strconv.ParseUint(strings.TrimPrefix(c.URL.Query().Get("after"), run), 10, 64)
	if err != nil || from > latest.Next {
		from = 0
	}
	answer := events{Events: []json.RawMessage{}, Next: fmt.Sprint(run, latest.Next)}
	for _, seen := range latest.From(from) {
		answer.Events, answer.Thinned = append(answer.Events, seen.AppendJSON(nil)), answer.Thinned || seen.AfterGap
	}
	return answer, nil
}

// rejects takes `last`, so that a page need not fetch a thousand of each part.
func (s *Server) rejects(c call, _ nothing) ([]ledger.Reject, error) {
	last, err := number(c.URL.Query().Get("last"))
	if err != nil {
		return nil, err
	}
	all, err := ask(c.Context(), s, (*engine.Engine).Rejects)
	if last == 0 {
		return all, err
	}
	left := map[string]int{}
	for _, reject := range all {
		left[reject.Part]++
	}
	kept := all[:0]
	for _, reject := range all {
		if left[reject.Part]--; left[reject.Part] < last {
			kept = append(kept, reject)
		}
	}
	return kept, err
}
