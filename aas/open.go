package aas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"gateway/internal/suggest"
)

// Twin is what a URL leads to: a shell with its submodels, or one submodel.
type Twin struct {
	IsShell   bool
	Submodels []*Remote
	// Unread names the submodels that the shell refers to, but that its server does not give out.
	Unread []string
}

var (
	submodelOfShell = regexp.MustCompile(`^(.*?/shells/.+)/submodels/(.+?)/?$`)
	inRepository    = regexp.MustCompile(`^(.*?://.*?)/(shells|submodels)/(.+?)/?$`)
)

// Open reads the shell or submodel at a URL, in which an id or idShort may
// stand in place of base64. A server's own URL will do if it has only one shell.
func (c *Client) Open(ctx context.Context, address string) (*Twin, error) {
	twin, err := c.openExactly(ctx, address)
	// Some servers fail with 500 on a name that is not base64.
	if !isAbsent(err) && (!isFailure(err) || !inRepository.MatchString(address)) {
		return twin, err
	}
	if parts := submodelOfShell.FindStringSubmatch(address); parts != nil {
		shell, err := c.Open(ctx, parts[1])
		if err != nil {
			return nil, err
		}
		return shell.only(unescape(parts[2]))
	}
	if parts := inRepository.FindStringSubmatch(address); parts != nil {
		switch address, locateErr := c.locate(ctx, parts[1], parts[2], unescape(parts[3])); {
		case locateErr == nil:
			return c.openExactly(ctx, address)
		case isFailure(err) && errors.Is(locateErr, errNoList):
			return nil, err
		default:
			return nil, locateErr
		}
	}
	shells, listErr := c.List(ctx, address, "shells")
	switch {
	case listErr != nil:
		return nil, fmt.Errorf("%w shell or submodel at %s: %w", ErrNotFound, address, err)
	case len(shells) != 1:
		return nil, fmt.Errorf("%w shell or submodel at %s itself; name one with `shell` or `submodel`%s", ErrNotFound, address, hint("", shells))
	}
	return c.openExactly(ctx, shells[0].URL)
}

func unescape(segment string) string {
	if text, err := url.PathUnescape(segment); err == nil {
		return text
	}
	return segment
}

func (t *Twin) only(name string) (*Twin, error) {
	var names []string
	for _, r := range t.Submodels {
		if strings.TrimSuffix(name, "/submodel") == r.IDShort || name == r.ID || identifies(name, r.ID) {
			return &Twin{Submodels: []*Remote{r}}, nil
		}
		names = append(names, r.IDShort)
	}
	return nil, fmt.Errorf("%w submodel %q in that shell%s", ErrNotFound, name, t.WithUnread(suggest.Hint(name, names)))
}

// Lack says which submodels are unread.
func (t *Twin) Lack() string {
	return "the shell refers to submodels that its server does not give out: " + strings.Join(t.Unread, ", ")
}

// WithUnread ends a message about something absent with the unread submodels, if there are any.
func (t *Twin) WithUnread(message string) string {
	if len(t.Unread) == 0 {
		return message
	}
	return message + " (" + t.Lack() + ")"
}

func (c *Client) openExactly(ctx context.Context, address string) (*Twin, error) {
	doc, err := c.get(ctx, address)
	if err != nil {
		return nil, err
	}
	folder := path.Base(path.Dir(strings.TrimSuffix(address, "/")))
	if doc.old && folder == "shells" && c.setting != Plain {
		// BaSyx v1 gives out a shell here too, but its submodels only below this.
		address = join(address, "aas")
	}
	dialect := c.dialectOf(address, doc)
	switch {
	case doc.isSubmodel() || doc.Kind == "" && folder == "submodels":
		remote, err := c.remote(ctx, address, dialect, doc)
		return &Twin{Submodels: []*Remote{remote}}, err
	case doc.Kind == kindShell && dialect.isV3():
		return c.openShell(ctx, address, doc)
	case doc.Kind == kindShell || doc.Kind == "" && (doc.IDShort != "" || doc.refers):
		return c.openOldShell(ctx, address, dialect, doc)
	}
	return nil, errNotAAS
}

func (c *Client) dialectOf(address string, doc *document) Dialect {
	last := unescape(path.Base(address))
	isService := last == "aas" || last == "submodel"
	switch {
	case c.setting != Auto:
		return c.setting
	case isService && (doc.old || doc.Kind == ""):
		return BaSyxV1
	case isService, doc.id != "" && identifies(last, doc.id):
		return V3
	}
	return Plain
}

func (c *Client) remote(ctx context.Context, address string, dialect Dialect, doc *document) (*Remote, error) {
	doc.IDShort = cmp.Or(doc.IDShort, unescape(path.Base(cmp.Or(doc.id, address))))
	r := &Remote{Submodel: doc.submodel(), URL: address, client: c, dialect: dialect}
	if dialect.isV3() || doc.listed {
		return r, nil
	}
	r.elementsApart = true
	return r, r.Read(ctx)
}

// add opens a shell's submodel at the first URL that has it.
func (c *Client) add(ctx context.Context, twin *Twin, name string, dialect Dialect, addresses ...string) error {
	for _, address := range addresses {
		doc, err := c.get(ctx, address)
		var remote *Remote
		if err == nil {
			remote, err = c.remote(ctx, address, dialect, doc)
		}
		if err == nil {
			twin.Submodels = append(twin.Submodels, remote)
		}
		if !isAbsent(err) && statusOf(err) != http.StatusForbidden {
			return err
		}
	}
	twin.Unread = append(twin.Unread, name)
	return nil
}

func (c *Client) openShell(ctx context.Context, address string, shell *document) (*Twin, error) {
	twin := &Twin{IsShell: true}
	for _, reference := range shell.entries {
		id := reference.target()
		addresses := []string{join(address, "submodels", EncodeID(id))}
		if parts := inRepository.FindStringSubmatch(address); parts != nil {
			// Few servers lack the submodel repository, and more lack the way through the shell.
			addresses = []string{join(parts[1], "submodels", EncodeID(id)), addresses[0]}
		}
		if err := c.add(ctx, twin, id, V3, addresses...); err != nil {
			return nil, err
		}
	}
	return twin, nil
}

func (c *Client) openOldShell(ctx context.Context, address string, dialect Dialect, shell *document) (*Twin, error) {
	submodels, err := c.members(ctx, join(address, "submodels"))
	if isAbsent(err) && shell.refers {
		submodels, err = shell.entries, nil
	}
	if err != nil {
		return nil, err
	}
	twin := &Twin{IsShell: true}
	for _, submodel := range submodels {
		name := cmp.Or(submodel.IDShort, submodel.Text, submodel.target())
		at := join(address, "submodels", url.PathEscape(name))
		addresses := []string{at + "/", at}
		if dialect == BaSyxV1 {
			addresses = []string{at + "/submodel"}
		}
		if err := c.add(ctx, twin, name, dialect, addresses...); err != nil {
			return nil, err
		}
	}
	return twin, nil
}
