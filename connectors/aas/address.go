// Package aas is the source and the sinks for Asset Administration Shells.
package aas

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"gateway/aas"
	"gateway/connectors/httpclient"
	"gateway/internal/spec"
	"gateway/internal/suggest"
)

// Address is the settings that lead to a shell or submodel.
type Address struct {
	URL      string `setting:"url,required,neutral" doc:"The address of a shell or submodel, or of their server. An id or idShort may stand in place of base64."`
	Shell    string `setting:"shell" doc:"The id or idShort of a shell, if url is a server's."`
	Submodel string `setting:"submodel" doc:"The id or idShort of a submodel of that shell or server."`
	Dialect  string `setting:"dialect,neutral" default:"auto" choices:"auto,v3,v3-text,v3-wrapped,v3-put,basyx-v1,plain" doc:"How the server is spoken to, if the gateway guesses wrong."`
	httpclient.Settings
}

// server is where an Address leads.
type server struct {
	url     string
	http    *httpclient.Client
	dialect aas.Dialect
}

func (a Address) server() (*server, error) {
	address, err := a.ParseURL(a.URL, "http", "https")
	if err != nil {
		return nil, err
	}
	if address.RawQuery != "" || address.Fragment != "" {
		return nil, spec.Errorf("url", "url cannot hold ? or #; give such an id as `shell` or `submodel`, and a key in `headers`")
	}
	s := &server{url: address.String(), dialect: aas.Dialect(a.Dialect)}
	if a.Shell != "" {
		s.url = strings.TrimSuffix(strings.TrimSuffix(s.url, "/"), "/shells") + "/shells/" + url.PathEscape(a.Shell)
	}
	if a.Submodel != "" {
		s.url = strings.TrimSuffix(strings.TrimSuffix(s.url, "/"), "/submodels") + "/submodels/" + url.PathEscape(a.Submodel)
	}
	s.http, err = a.Client()
	return s, err
}

// client makes a client that has learned nothing yet: the server may have been replaced.
func (s *server) client() *aas.Client { return aas.NewClient(s.http, s.dialect) }

// place is an element on a server.
type place struct {
	submodel *aas.Remote
	// path is within the submodel, and empty for the submodel itself.
	path    string
	element *aas.Element
}

// index finds a twin's elements by the paths that users write. Within a shell
// these start with the submodel's idShort, and within a submodel they may.
type index struct {
	twin   *aas.Twin
	places map[string]place
	// values are the paths of what holds a value, in order.
	values []string
}

func newIndex(twin *aas.Twin) *index {
	x := &index{twin: twin, places: map[string]place{}}
	for _, submodel := range twin.Submodels {
		prefix := ""
		if twin.IsShell {
			prefix = submodel.IDShort + "."
			x.places[submodel.IDShort] = place{submodel, "", submodel.Root()}
		}
		for path, element := range submodel.All() {
			x.places[prefix+path] = place{submodel, path, element}
			if element.IsValue() || element.IsValueList() {
				x.values = append(x.values, prefix+path)
			}
		}
	}
	return x
}

func openIndex(ctx context.Context, client *aas.Client, url string) (*index, error) {
	twin, err := client.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	return newIndex(twin), nil
}

func (x *index) find(path string) (place, bool) {
	found, ok := x.places[path]
	if !ok && !x.twin.IsShell {
		found, ok = x.places[strings.TrimPrefix(path, x.twin.Submodels[0].IDShort+".")]
	}
	return found, ok
}

// absence explains that there is no element at a path.
func (x *index) absence(path string) string {
	return x.twin.WithUnread(`the twin has no element "` + path + `"` + x.hint(path))
}

// hint looks for a near path, or else for a near idShort anywhere.
func (x *index) hint(path string) string {
	idShort := func(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }
	idShorts := make([]string, len(x.values))
	for i, value := range x.values {
		idShorts[i] = idShort(value)
	}
	if _, near := suggest.Nearest(path, x.values); !near {
		if nearest, near := suggest.Nearest(idShort(path), idShorts); near {
			path = x.values[slices.Index(idShorts, nearest)]
		}
	}
	return suggest.Hint(path, x.values)
}
