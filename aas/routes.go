package aas

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/event"
)

const maxValueSize = 1 << 20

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

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.answer(r).send(w) }

// Refuse answers with an error in the API's own form.
func Refuse(w http.ResponseWriter, status int, text string) { failure(status, "%s", text).send(w) }

func (a answer) send(w http.ResponseWriter) {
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
	routed := newRequest(path, r.URL.Query())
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
		return routed.only("", found(object{"profiles": profiles}))
	case "serialization":
		return environment(routed, s.shells, s.submodels())
	case "shells":
		return routeShells(routed, s.shells)
	case "submodels":
		return routeSubmodels(routed, s.submodels())
	}
	return noRoute()
}

func routeShells(r *request, shells []*Shell) answer {
	segment := r.next()
	show := func(s *Shell) any {
		if r.modifier == asReference {
			return reference(key(kindShell, s.ID))
		}
		return s.normal()
	}
	if segment == "" {
		return r.only(asReference, page(r, matching(shells, r.wantsShell), show))
	}
	i := slices.IndexFunc(shells, func(s *Shell) bool { return identifies(segment, s.ID) })
	if i < 0 {
		return failure(http.StatusNotFound, "there is no shell with that id")
	}
	switch shell := shells[i]; r.next() {
	case "":
		return r.only(asReference, found(show(shell)))
	case "asset-information":
		return r.only("", found(shell.asset()))
	case "submodel-refs":
		return r.only("", page(r, shell.references(), func(reference any) any { return reference }))
	case "submodels":
		return routeSubmodels(r, shell.Submodels)
	}
	return noRoute()
}

func routeSubmodels(r *request, submodels []*Submodel) answer {
	segment := r.next()
	if segment == "" {
		var roots []node
		for _, submodel := range matching(submodels, r.wantsSubmodel) {
			roots = append(roots, rootOf(submodel))
		}
		return r.list(roots)
	}
	i := slices.IndexFunc(submodels, func(s *Submodel) bool { return identifies(segment, s.ID) })
	if i < 0 {
		return failure(http.StatusNotFound, "there is no submodel with that id")
	}
	switch root := rootOf(submodels[i]); r.next() {
	case "":
		return found(root.as(r.modifier, r.depth()))
	case "submodel-elements":
		return routeElements(r, root)
	}
	return noRoute()
}

func routeElements(r *request, root node) answer {
	path := r.next()
	if path == "" {
		return r.list(root.children())
	}
	switch n, exists := root.find(stepsOf(path)); {
	case !exists:
		return failure(http.StatusNotFound, "there is no element at that path")
	case len(r.segments) > 0:
		return noRoute()
	case r.patch != nil:
		return patch(n.Element, r.patch)
	default:
		return found(n.as(r.modifier, r.depth()))
	}
}

// list pages through nodes. The specification has their values in one object, and their paths in one array.
func (r *request) list(nodes []node) answer {
	switch r.modifier {
	case asPath:
		var paths []string
		for _, n := range nodes {
			paths = n.appendPaths(paths, r.depth())
		}
		return page(r, paths, func(path string) any { return path })
	case asValue:
		values := object{}
		a := page(r, nodes, func(n node) any { values[n.step] = n.as(asValue, r.depth()); return nil })
		if a.status == http.StatusOK {
			a.body.(object)["result"] = values
		}
		return a
	}
	return page(r, nodes, func(n node) any { return n.as(r.modifier, r.depth()) })
}

// environment is the shells and submodels that the query names, or all.
func environment(r *request, shells []*Shell, submodels []*Submodel) answer {
	if r.query.Has("aasIds") || r.query.Has("submodelIds") {
		shells = matching(shells, func(s *Shell) bool { return r.names("aasIds", s.ID) })
		submodels = matching(submodels, func(s *Submodel) bool { return r.names("submodelIds", s.ID) })
	}
	o := with(object{}, "assetAdministrationShells", each(shells, (*Shell).normal))
	return r.only("", found(with(o, "submodels", each(submodels, func(s *Submodel) any { return rootOf(s).normal(maxDepth) }))))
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
