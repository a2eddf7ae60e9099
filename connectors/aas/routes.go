package aas

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"gateway/aas"
	"gateway/internal/event"
)

const (
	maxRoutes = 10_000
	// routeLife is how long a twin's elements are trusted to stay as they are, and absenceLife how long its absence is.
	routeLife   = 5 * time.Minute
	absenceLife = 10 * time.Second
)

// placeholder is {field} in a URL, whose braces are escaped by then.
var placeholder = regexp.MustCompile(`%7B(.+?)%7D`)

// route is the twin at one address.
type route struct {
	*index
	// absent says why there is no twin, or why it cannot be read.
	absent  error
	expires time.Time
	// byField finds elements by their path or, where that is unique, their idShort, in any letter case.
	byField   map[string]string
	explained map[string]error
	// matched says that some field had an element of its name.
	matched bool
}

// routes finds the twin that an event goes to.
type routes struct {
	template string
	client   *aas.Client
	known    map[string]*route
	// witness is the address at which a twin was found last, and doubted says that another was absent since.
	witness string
	doubted bool
}

func (r *routes) byKey() bool { return placeholder.MatchString(r.template) }

// address fills in the event's keys.
func (r *routes) address(e *event.Event) (address string, err error) {
	if !strings.Contains(r.template, "%7B") {
		return r.template, nil
	}
	return placeholder.ReplaceAllStringFunc(r.template, func(match string) string {
		name, _ := url.PathUnescape(placeholder.FindStringSubmatch(match)[1])
		key := e.Get(event.NewName(name)).String()
		if strings.Trim(key, ".") == "" {
			err = fmt.Errorf("the event has no usable field %q, which the sink's address needs", name)
		}
		return url.PathEscape(key)
	}), err
}

func (r *routes) open(ctx context.Context, address string) (*route, error) {
	if known := r.known[address]; known != nil && time.Now().Before(known.expires) {
		return known, nil
	}
	x, err := openIndex(ctx, r.client, address)
	opened := &route{index: x, explained: map[string]error{}, expires: time.Now().Add(routeLife)}
	switch {
	case errors.Is(err, aas.ErrNotFound), mayConcernOne(err):
		opened.absent, opened.expires, r.doubted = err, time.Now().Add(absenceLife), true
	case err != nil:
		return nil, err
	default:
		r.witness, r.doubted, opened.byField = address, false, namesOf(x)
	}
	if len(r.known) >= maxRoutes {
		clear(r.known)
	}
	r.known[address] = opened
	return opened, nil
}

// haveTwins reports whether some key has a twin now. While a server is away, its proxy may answer 404 for all of them.
func (r *routes) haveTwins(ctx context.Context) bool {
	if r.doubted && r.witness != "" {
		address := r.witness
		r.witness = ""
		delete(r.known, address)
		_, _ = r.open(ctx, address) // only success names a witness
	}
	return r.witness != ""
}

var indexMarks = strings.NewReplacer("[", ".", "]", "")

// looseName is the same for Zones[1] and for zones.1, which is what a JSON array's item is called.
func looseName(name string) string { return indexMarks.Replace(strings.ToLower(name)) }

func namesOf(x *index) map[string]string {
	names := map[string]string{}
	add := func(name, path string) {
		name = looseName(name)
		if other, taken := names[name]; taken && other != path {
			path = ""
		}
		names[name] = path
	}
	for _, path := range x.values {
		if found := x.places[path]; found.element.Kind != aas.KindPart && found.element.IDShort != "" {
			add(found.element.IDShort, path)
		}
		add(x.places[path].path, path)
		add(path, path)
	}
	return names
}

// named returns the path of the element that is named like a field, or "".
func (r *route) named(field string) string {
	if found, exact := r.find(field); exact && (found.element.IsValue() || found.element.IsValueList()) {
		return field
	}
	return r.byField[looseName(field)]
}
