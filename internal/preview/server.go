package preview

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"gateway/config"
	"gateway/connectors"
	"gateway/internal/spec"
)

// isRemote reports whether a connector's settings name a server.
func isRemote(settings reflect.Type) bool {
	return slices.ContainsFunc(spec.Form(settings).Fields, func(f spec.Field) bool { return f.Name == "url" })
}

// Connect tries a sink's connection, and writes nothing.
func (p *Previewer) Connect(ctx context.Context, cfg *config.Config, sink *config.Sink) error {
	if !isRemote(sink.Kind.Settings) {
		return errors.New("only a sink with a url can be tested; any other would act on this box at once")
	}
	built, ok := sink.Build(p.env(cfg, sink.Name))
	if !ok {
		return cfg.Err()
	}
	defer built.Close()
	return built.Connect(ctx)
}

// Listing is what a server has: values, or else places that hold some.
type Listing struct {
	Offers []Offer `json:"offers"`
	Places []Place `json:"places"`
}

// Offer is a connectors.Offer, with its value or its problem spelled out.
type Offer struct {
	Path     []string `json:"path"`
	Name     string   `json:"name"`
	Address  string   `json:"address"`
	Type     string   `json:"type"`
	Value    string   `json:"value"`
	Writable bool     `json:"writable"`
}

// Place is a connectors.Place.
type Place struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	URL  string `json:"url"`
}

// Browsable reports whether Browse works on a type of settings.
func Browsable(settings reflect.Type) bool {
	return reflect.PointerTo(settings).Implements(reflect.TypeFor[connectors.Browser]())
}

// Browse lists what the server of a source's or sink's settings has.
func (p *Previewer) Browse(ctx context.Context, cfg *config.Config, name string, settings any, below string) (Listing, error) {
	server, ok := settings.(connectors.Browser)
	if !ok {
		return Listing{}, errors.New("this type has no values to browse")
	}
	found, err := server.Browse(ctx, p.env(cfg, name), below)
	listing := Listing{[]Offer{}, []Place{}}
	for _, o := range found.Offers {
		listing.Offers = append(listing.Offers, Offer{o.Path, o.Name, o.Address, o.Type, abridged(cmp.Or(o.Problem, o.Value.String())), o.Writable})
	}
	for _, place := range found.Places {
		listing.Places = append(listing.Places, Place{place.Name, place.ID, cfg.Redact(place.URL)})
	}
	return listing, err
}
