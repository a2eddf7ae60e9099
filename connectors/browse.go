package connectors

import (
	"context"

	"gateway/internal/event"
)

// Browser is the settings of a source or sink whose server can say what it offers.
// They need no `fields` for that.
type Browser interface {
	// Browse lists the values below a place, given as in `fields`, or all if that is "".
	Browse(ctx context.Context, env Env, below string) (Listing, error)
}

// Listing is what browsing has found: values, or else places to look for them.
type Listing struct {
	Offers []Offer
	Places []Place
}

// Offer is a value on a server.
type Offer struct {
	// Path is its place in the server's tree, its own name last.
	Path []string
	// Name is what its field could be called, and Address what `fields` reads it from. Names are unique.
	Name, Address string
	// Type is in the protocol's own words.
	Type  string
	Value event.Value
	// Problem says why there is no value.
	Problem  string
	Writable bool
}

// Place is one of several things at an address, such as a server's shells. Its URL can be browsed in turn.
type Place struct {
	Name, ID, URL string
}
