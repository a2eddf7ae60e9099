package aas

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

// Transport exchanges JSON with a server. An error for an answer other than
// 2xx has a method StatusCode() int.
type Transport interface {
	Exchange(ctx context.Context, method, url string, body []byte) ([]byte, error)
}

// Dialect is a way in which servers name and write values.
type Dialect string

// The dialects. The four of version 3 read alike, and differ in how a value is written.
const (
	Auto      Dialect = "auto"
	V3        Dialect = "v3"         // PATCH of typed JSON, as the specification has it
	V3Text    Dialect = "v3-text"    // PATCH of a string
	V3Wrapped Dialect = "v3-wrapped" // PATCH of {"idShort": "text"}
	V3Put     Dialect = "v3-put"     // PUT of the whole element
	BaSyxV1   Dialect = "basyx-v1"
	Plain     Dialect = "plain"
)

func (d Dialect) isV3() bool { return strings.HasPrefix(string(d), string(V3)) }

// Client talks to one server. It is not safe for concurrent use.
type Client struct {
	transport Transport
	setting   Dialect
	// writing is the dialect of version 3 that has worked last, and proven says that no other would have.
	writing Dialect
	proven  bool
}

// NewClient makes a client. With Auto it finds the dialect itself.
func NewClient(transport Transport, dialect Dialect) *Client {
	c := &Client{transport: transport, setting: dialect, writing: dialect}
	if dialect == Auto {
		c.writing = V3Text
	}
	return c
}

// Remote is a submodel on a server.
type Remote struct {
	// Submodel is as it was read last.
	*Submodel
	// URL is where it is read from.
	URL     string
	client  *Client
	dialect Dialect
	// elementsApart says that the server lists the elements at a URL of their own.
	elementsApart bool
}

// Read fetches the submodel anew, with one request.
func (r *Remote) Read(ctx context.Context) error {
	if r.elementsApart {
		members, err := r.client.members(ctx, join(r.URL, "submodelElements"))
		if err == nil {
			r.Submodel = &Submodel{ID: r.ID, IDShort: r.IDShort, Elements: withValues(elementsOf(members))}
		}
		return err
	}
	doc, err := r.client.get(ctx, r.URL)
	if err != nil {
		return err
	}
	if !doc.isSubmodel() {
		return errNotAAS
	}
	doc.IDShort = r.IDShort
	r.Submodel = doc.submodel()
	return nil
}

func (doc *document) isSubmodel() bool {
	return strings.EqualFold(string(doc.Kind), string(kindSubmodel)) || doc.listed
}

func (c *Client) get(ctx context.Context, url string) (*document, error) {
	body, err := c.transport.Exchange(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return parseDocument(body)
}

func (c *Client) members(ctx context.Context, url string) ([]document, error) {
	body, err := c.transport.Exchange(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return parseMembers(body)
}

func join(url string, segments ...string) string {
	return strings.TrimSuffix(url, "/") + "/" + strings.Join(segments, "/")
}

func statusOf(err error) int {
	var answer interface{ StatusCode() int }
	if errors.As(err, &answer) {
		return answer.StatusCode()
	}
	return 0
}

// ErrNotFound is wrapped by the errors for a shell, submodel or element that the server does not have.
var ErrNotFound = errors.New("the server has no")

// isAbsent reports whether an error means that there is nothing at a URL, so that another may be tried.
func isAbsent(err error) bool {
	switch statusOf(err) {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented,
		http.StatusRequestURITooLong, http.StatusRequestHeaderFieldsTooLarge:
		return true
	}
	return errors.Is(err, errNotAAS) || errors.Is(err, ErrNotFound)
}

func isFailure(err error) bool { return statusOf(err) == http.StatusInternalServerError }
