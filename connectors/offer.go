package connectors

import "gateway/internal/event"

// Offer is a value that browsing a server has found.
type Offer struct {
	// Name is what its field could be called, and Address what `fields` reads it from.
	Name, Address string
	// Type is in the protocol's own words.
	Type  string
	Value event.Value
	// Problem says why there is no value.
	Problem string
}
