package aas

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const defaultPageSize = 100

// The modifiers that may end a path.
const (
	asMetadata  = "$metadata"
	asValue     = "$value"
	asReference = "$reference"
	asPath      = "$path"
)

// request is what is left of a request to be routed.
type request struct {
	segments []string
	modifier string
	query    url.Values
	// patch is the body of a PATCH, and nil for a GET.
	patch []byte
}

func newRequest(path string, query url.Values) *request {
	r := &request{segments: strings.Split(strings.Trim(path, "/"), "/"), query: query}
	if last := len(r.segments) - 1; slices.Contains([]string{asMetadata, asValue, asReference, asPath}, r.segments[last]) {
		r.segments, r.modifier = r.segments[:last], r.segments[last]
	}
	return r
}

func (r *request) next() (segment string) {
	if len(r.segments) > 0 {
		segment, r.segments = r.segments[0], r.segments[1:]
	}
	return segment
}

// only gives the answer if the path ends here, with this modifier or none.
func (r *request) only(modifier string, a answer) answer {
	if len(r.segments) > 0 || r.modifier != "" && r.modifier != modifier {
		return noRoute()
	}
	return a
}

// depth is how many levels are wanted below what the path names.
func (r *request) depth() int {
	if r.query.Get("level") == "core" {
		return 1
	}
	return maxDepth
}

// values returns a parameter's values, which clients repeat or join with commas.
func (r *request) values(parameter string) []string {
	return strings.FieldsFunc(strings.Join(r.query[parameter], ","), func(c rune) bool { return c == ',' })
}

func (r *request) names(parameter, id string) bool {
	return slices.ContainsFunc(r.values(parameter), func(segment string) bool { return identifies(segment, id) })
}

func (r *request) wantsIDShort(idShort string) bool {
	return !r.query.Has("idShort") || r.query.Get("idShort") == idShort
}

func (r *request) wantsShell(s *Shell) bool {
	for _, encoded := range r.values("assetIds") {
		var wanted struct{ Name, Value string }
		text, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
		if json.Unmarshal(text, &wanted) != nil || wanted.Name != "globalAssetId" || wanted.Value != s.assetID() {
			return false
		}
	}
	return r.wantsIDShort(s.IDShort)
}

// wantsSubmodel is false for any semanticId, since no served submodel has one.
func (r *request) wantsSubmodel(s *Submodel) bool {
	return !r.query.Has("semanticId") && r.wantsIDShort(s.IDShort)
}

func matching[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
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
	return found(object{"paging_metadata": paging, "result": each(items[start:end], convert)})
}
