package aas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"gateway/internal/suggest"
)

// maxListed is the most shells or submodels that are listed of one server.
const maxListed = 100_000

// Entry is a shell or submodel in a server's list.
type Entry struct {
	ID, IDShort string
	URL         string
}

// roots returns the places at which a server may have its API.
func roots(server string) []string {
	server = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(server, "/"), "/shells"), "/submodels")
	if strings.Contains(server, "/api/v") {
		return []string{server}
	}
	return []string{server, server + "/api/v3.0", server + "/api/v3.1"}
}

// List returns a server's "shells" or "submodels".
func (c *Client) List(ctx context.Context, server, repository string) (entries []Entry, err error) {
	for _, root := range roots(server) {
		if entries, err = c.list(ctx, join(root, repository), url.Values{}); !isAbsent(err) {
			break
		}
	}
	return entries, err
}

// list stops at a page with nothing new, since some servers' cursors never end, and their pages overlap.
func (c *Client) list(ctx context.Context, repository string, query url.Values) (entries []Entry, err error) {
	for seen := map[string]bool{}; len(entries) < maxListed; {
		page, err := c.get(ctx, strings.TrimSuffix(repository+"?"+query.Encode(), "?"))
		if err != nil {
			return nil, err
		}
		if page.entries == nil {
			return nil, errNotAAS
		}
		known := len(entries)
		for _, doc := range page.entries {
			if entry := doc.entryOf(repository); !seen[entry.URL] {
				seen[entry.URL], entries = true, append(entries, entry)
			}
		}
		if page.cursor == "" || len(entries) == known {
			break
		}
		query.Set("cursor", page.cursor)
	}
	return entries, nil
}

func (doc *document) entryOf(repository string) Entry {
	entry := Entry{ID: doc.id, IDShort: cmp.Or(doc.IDShort, doc.Text)}
	switch {
	case !doc.old && doc.id != "":
		entry.URL = join(repository, EncodeID(doc.id))
	case doc.Kind == kindShell:
		entry.URL = join(repository, url.QueryEscape(doc.id), "aas")
	case strings.HasSuffix(repository, "/aas/submodels"):
		entry.URL = join(repository, url.PathEscape(entry.IDShort), "submodel")
	default:
		entry.URL = join(repository, url.PathEscape(entry.IDShort), "")
	}
	return entry
}

var errNoList = errors.New("nor a list")

// locate returns the URL of the shell or submodel whose base64, id or idShort is name.
func (c *Client) locate(ctx context.Context, server, repository, name string) (string, error) {
	what := strings.TrimSuffix(repository, "s")
	for _, root := range roots(server) {
		base := join(root, repository)
		for _, segment := range []string{url.PathEscape(strings.TrimRight(name, "=")), EncodeID(name)} {
			doc, err := c.get(ctx, join(base, segment))
			if err == nil && EncodeID(doc.id) == segment {
				return join(base, segment), nil
			}
			if err != nil && !isAbsent(err) && (!isFailure(err) || isEncodedID(segment)) {
				return "", err
			}
		}
		found, err := c.list(ctx, base, url.Values{"idShort": {name}})
		if isAbsent(err) {
			continue
		}
		found = slices.DeleteFunc(found, func(e Entry) bool { return e.IDShort != strings.TrimSuffix(name, "/aas") && e.ID != name })
		switch {
		case err != nil:
			return "", err
		case len(found) == 1:
			return found[0].URL, nil
		case len(found) > 1:
			return "", fmt.Errorf("%w single %s %q, but %d; give its id, such as %q", ErrNotFound, what, name, len(found), found[0].ID)
		}
		return "", fmt.Errorf("%w %s %q%s", ErrNotFound, what, name, c.hintFrom(ctx, base, name))
	}
	return "", fmt.Errorf("%w %s %q, %w of %s at %s", ErrNotFound, what, name, errNoList, repository, server)
}

// hintFrom reads only the first page, since a list of submodels holds all their values.
func (c *Client) hintFrom(ctx context.Context, repository, name string) string {
	page, err := c.get(ctx, repository)
	if err != nil {
		return ""
	}
	entries := make([]Entry, len(page.entries))
	for i, doc := range page.entries {
		entries[i] = doc.entryOf(repository)
	}
	return hint(name, entries)
}

func hint(name string, entries []Entry) string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		if names[i] = cmp.Or(entry.IDShort, entry.ID); strings.Contains(name, ":") {
			names[i] = entry.ID
		}
	}
	return suggest.Hint(name, names)
}
