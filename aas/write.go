package aas

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// ErrRefused is wrapped by the error for a value that the server will never take.
var ErrRefused = errors.New("the value was refused")

// change is a new value for an element.
type change struct {
	steps []step
	// element is a copy that has the new value.
	element Element
}

// Write stores the value that was assigned to a copy of the element at a path. It creates no element.
func (r *Remote) Write(ctx context.Context, path string, element Element) error {
	c := change{stepsOf(path), element}
	switch client := r.client; {
	case !r.dialect.isV3() && element.Kind == KindPart:
		return fmt.Errorf("%w: on this server only properties can be written", ErrRefused)
	case !r.dialect.isV3():
		return r.write(ctx, r.dialect, c)
	case !c.fits(client.writing):
		return r.write(ctx, V3Put, c)
	case client.setting != Auto:
		return r.write(ctx, client.writing, c)
	}
	return r.writeSomehow(ctx, c)
}

// fits is false where a PATCH would need the other end of a range, the other languages, or a name for a list's item.
func (c change) fits(dialect Dialect) bool {
	return c.element.Kind != KindPart && (dialect != V3Wrapped || !c.steps[len(c.steps)-1].isIndex())
}

// writeSomehow tries the dialects of version 3, from the one that worked last.
func (r *Remote) writeSomehow(ctx context.Context, c change) error {
	client := r.client
	err := r.write(ctx, client.writing, c)
	if err != nil && (client.proven && !isUnsupported(err) || !maybeDialect(err)) {
		return err
	}
	for _, dialect := range []Dialect{V3Text, V3, V3Wrapped, V3Put} {
		if err == nil || dialect == client.writing || !c.fits(dialect) {
			continue
		}
		switch next := r.write(ctx, dialect, c); {
		case next == nil:
			client.writing, err = dialect, nil
		case !maybeDialect(next):
			return next
		case isUnsupported(err) || isFailure(next):
			err = next
		}
	}
	// A string is spelled alike in two dialects, so it tells neither from the other.
	client.proven = client.proven || err == nil && c.element.Type.isBare()
	return err
}

func isUnsupported(err error) bool {
	return slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, statusOf(err))
}

func maybeDialect(err error) bool {
	return isUnsupported(err) || slices.Contains([]int{
		http.StatusBadRequest, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity, http.StatusInternalServerError,
	}, statusOf(err))
}

func (r *Remote) write(ctx context.Context, dialect Dialect, c change) error {
	var value any = c.element.Text
	switch dialect {
	case BaSyxV1:
		return r.send(ctx, http.MethodPut, join(r.URL, "submodelElements", slashed(c.steps), "value"), c.element.typedValue())
	case Plain:
		return r.send(ctx, http.MethodPut, join(r.URL, slashed(c.steps)), c.element.typedValue())
	case V3Put:
		return r.replace(ctx, c)
	case V3:
		value = c.element.typedValue()
	case V3Wrapped:
		value = map[string]any{c.element.IDShort: value}
	}
	err := r.send(ctx, http.MethodPatch, join(r.elementURL(c.steps), "$value"), value)
	if statusOf(err) != http.StatusNotFound {
		return err
	}
	// BaSyx Java answers so when the value is unchanged.
	body, readErr := r.fetch(ctx, c.steps)
	if readErr != nil {
		return readErr
	}
	if doc, readErr := parseDocument(body); readErr == nil && c.element.Type.same(doc.Text, c.element.Text) {
		return nil
	}
	return err
}

func (r *Remote) elementURL(steps []step) string {
	return join(r.URL, "submodel-elements", dotted(steps))
}

func (r *Remote) fetch(ctx context.Context, steps []step) ([]byte, error) {
	body, err := r.client.transport.Exchange(ctx, http.MethodGet, r.elementURL(steps), nil)
	if statusOf(err) == http.StatusNotFound {
		return nil, gone(steps)
	}
	return body, err
}

func gone(steps []step) error {
	return fmt.Errorf("%w element %s any more", ErrNotFound, unescape(dotted(steps)))
}

func (r *Remote) send(ctx context.Context, method, url string, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		_, err = r.client.transport.Exchange(ctx, method, url, body)
	}
	return err
}

// replace reads the element, changes its value, and puts it back, so that all else in it stays.
// Within a list it takes the whole list, since BaSyx Python cannot address an item.
func (r *Remote) replace(ctx context.Context, c change) error {
	outer := slices.IndexFunc(c.steps, step.isIndex)
	if outer < 0 {
		if outer = len(c.steps); c.element.Kind == KindPart {
			outer--
		}
	}
	body, err := r.fetch(ctx, c.steps[:outer])
	if err != nil {
		return err
	}
	var element map[string]any
	decoder := json.NewDecoder(bytes.NewReader(withoutMark(body)))
	decoder.UseNumber()
	if err := decoder.Decode(&element); err != nil {
		return fmt.Errorf("the answer is not an element: %w", err)
	}
	if !setValue(element, c.steps[outer:], c.element.Text) {
		return gone(c.steps)
	}
	return r.send(ctx, http.MethodPut, r.elementURL(c.steps[:outer]), element)
}

func setValue(element map[string]any, steps []step, text string) (found bool) {
	member := func(name string) string { text, _ := element[name].(string); return text }
	kind := Kind(member("modelType"))
	switch {
	case len(steps) == 0 && member("language") != "":
		element["text"] = text
	case len(steps) == 0 && kind == KindProperty:
		element["value"] = text
	case len(steps) == 0:
		return false
	case kind == KindRange:
		element[string(steps[0])] = text
	default:
		children, _ := element[kind.childrenKey()].([]any)
		for i, child := range children {
			element, _ = child.(map[string]any)
			if steps[0].leadsTo(i, member("idShort")+member("language")) {
				return setValue(element, steps[1:], text)
			}
		}
		return false
	}
	return true
}
