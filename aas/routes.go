package aas

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/event"
)

const (
	defaultPageSize = 100
	maxValueSize    = 1 << 20
)

// profiles are those of a repository that can only be read.
var profiles = []string{
	"https://admin-shell.io/aas/API/3/0/AssetAdministrationShellRepositoryServiceSpecification/SSP-002",
	"https://admin-shell.io/aas/API/3/0/SubmodelRepositoryServiceSpecification/SSP-002",
}

// answer is a status and a body that shares no memory with the shells.
type answer struct {
	status int
	body   any
}

func found(body any) answer { return answer{http.StatusOK, body} }

func failure(status int, format string, args ...any) answer {
	return answer{status, object{"messages": []any{object{
		"messageType": "Error", "code": strconv.Itoa(status), "text": fmt.Sprintf(format, args...),
		"timestamp": time.Now().UTC().Format(time.RFC3339),
	}}}}
}

func noRoute() answer {
	return failure(http.StatusNotFound, "this server does not offer that operation")
}

// request is what is left of a request to be routed.
type request struct {
	segments []string
	query    url.Values
	// patch is the body of a PATCH, and nil for a GET.
	patch []byte
}

func (r *request) next() (segment string) {
	if len(r.segments) > 0 {
		segment, r.segments = r.segments[0], r.segments[1:]
	}
	return segment
}

func (r *request) rest() string { return strings.Join(r.segments, "/") }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := s.answer(r)
	if a.body == nil {
		w.WriteHeader(a.status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(a.status)
	_ = json.NewEncoder(w).Encode(a.body) // fails only if the client has left
}

func (s *Server) answer(r *http.Request) answer {
	path := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/api/v3.0"), "/api/v3.1")
	routed := &request{segments: strings.Split(strings.Trim(path, "/"), "/"), query: r.URL.Query()}
	switch {
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		s.mu.RLock()
		defer s.mu.RUnlock()
	case s.ReadOnly:
		return failure(http.StatusMethodNotAllowed, "this server is read-only")
	case r.Method != http.MethodPatch || !strings.Contains(path, "/submodel-elements/") || !strings.HasSuffix(path, "/$value"):
		return failure(http.StatusMethodNotAllowed, "this server takes only a PATCH of a property's $value")
	default:
		var err error
		if routed.patch, err = io.ReadAll(http.MaxBytesReader(nil, r.Body, maxValueSize)); err != nil {
			return failure(http.StatusBadRequest, "%v", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
	}
	switch routed.next() {
	case "description":
		return found(object{"profiles": profiles})
	case "shells":
		return routeShells(routed, s.shells)
	case "submodels":
		return routeSubmodels(routed, s.submodels())
	}
	return noRoute()
}

func routeShells(r *request, shells []*Shell) answer {
	segment := r.next()
	if segment == "" {
		return page(r, named(r, shells, func(s *Shell) string { return s.IDShort }), (*Shell).normal)
	}
	i := slices.IndexFunc(shells, func(s *Shell) bool { return identifies(segment, s.ID) })
	if i < 0 {
		return failure(http.StatusNotFound, "there is no shell with that id")
	}
	switch shell := shells[i]; r.next() {
	case "":
		return found(shell.normal())
	case "asset-information":
		return found(shell.asset())
	case "submodel-refs":
		return page(r, shell.references(), func(reference any) any { return reference })
	case "submodels":
		return routeSubmodels(r, shell.Submodels)
	}
	return noRoute()
}

func routeSubmodels(r *request, submodels []*Submodel) answer {
	segment := r.next()
	switch matching := named(r, submodels, func(s *Submodel) string { return s.IDShort }); segment {
	case "":
		return page(r, matching, (*Submodel).normal)
	case "$metadata":
		return page(r, matching, func(s *Submodel) any { return s.metadata() })
	}
	i := slices.IndexFunc(submodels, func(s *Submodel) bool { return identifies(segment, s.ID) })
	if i < 0 {
		return failure(http.StatusNotFound, "there is no submodel with that id")
	}
	switch submodel := submodels[i]; r.next() {
	case "":
		return found(submodel.normal())
	case "$value":
		return found(submodel.Root().valueOnly())
	case "$metadata":
		return found(submodel.metadata())
	case "submodel-elements":
		return routeElements(r, submodel)
	}
	return noRoute()
}

func routeElements(r *request, submodel *Submodel) answer {
	path := r.next()
	if path == "" {
		return page(r, submodel.Elements, func(e Element) any { return e.normal() })
	}
	switch element := submodel.Find(path); {
	case element == nil || element.Kind == KindPart:
		return failure(http.StatusNotFound, "there is no element at that path")
	case r.rest() == "":
		return found(element.normal())
	case r.rest() != "$value":
		return noRoute()
	case r.patch != nil:
		return patch(element, r.patch)
	case element.IsValue() && element.typedValue() == nil:
		return found("")
	default:
		return found(element.valueOnly())
	}
}

// patch takes a value as typed JSON or as a string.
func patch(element *Element, body []byte) answer {
	text := strings.TrimSpace(string(body))
	if !json.Valid(body) || strings.ContainsAny(text[:1], "[{n") {
		return failure(http.StatusBadRequest, "the body must be a number, boolean or string")
	}
	_ = json.Unmarshal(body, &text) // leaves a number or boolean as it is spelled
	if err := element.Assign(event.Text(text), time.UTC); err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	return answer{status: http.StatusNoContent}
}

func identifies(segment, id string) bool { return strings.TrimRight(segment, "=") == EncodeID(id) }

func named[T any](r *request, items []T, idShortOf func(T) string) []T {
	if !r.query.Has("idShort") {
		return items
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return idShortOf(item) != r.query.Get("idShort") })
}

func page[T any](r *request, items []T, convert func(T) any) answer {
	limit, err := strconv.Atoi(cmp.Or(r.query.Get("limit"), strconv.Itoa(defaultPageSize)))
	if err != nil || limit < 1 {
		return failure(http.StatusBadRequest, "limit must be a positive number")
	}
	cursor, _ := base64.RawURLEncoding.DecodeString(cmp.Or(r.query.Get("cursor"), EncodeID("0")))
	start, err := strconv.Atoi(string(cursor))
	if err != nil || start < 0 || start > len(items) {
		return failure(http.StatusBadRequest, "that cursor is not one of this server's")
	}
	end, paging := start+min(limit, len(items)-start), object{}
	if end < len(items) {
		paging["cursor"] = EncodeID(strconv.Itoa(end))
	}
	return found(object{"paging_metadata": paging, "result": each(items[start:end], func(item *T) any { return convert(*item) })})
}
