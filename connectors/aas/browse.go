package aas

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"gateway/aas"
	"gateway/connectors"
)

// Browse lists the values of a shell or submodel. Of a server with several shells it lists those.
func (a *Address) Browse(ctx context.Context, env connectors.Env, below string) (listing connectors.Listing, err error) {
	server, err := a.server()
	if err != nil {
		return listing, err
	}
	defer server.http.Close()
	if placeholder.MatchString(server.url) {
		return listing, errors.New("the address holds a {field}; put one key's value in its place to browse that twin")
	}
	client := server.client()
	x, err := openIndex(ctx, client, server.url)
	if errors.Is(err, aas.ErrNotFound) {
		if listing.Places = placesAt(ctx, client, server.url); listing.Places != nil {
			return listing, nil
		}
	}
	if err != nil {
		return listing, err
	}
	if len(x.values) == 0 && len(x.twin.Unread) > 0 {
		return listing, errors.New(x.twin.Lack())
	}
	if len(x.twin.Unread) > 0 {
		env.Health.Warn("unknown element", "%s", x.twin.Lack())
	}
	start, found := x.find(below)
	if below != "" && !found {
		return listing, errors.New(x.absence(below))
	}
	listing.Offers = x.offers(start, cmp.Or(env.Zone, time.UTC))
	return listing, nil
}

func placesAt(ctx context.Context, client *aas.Client, server string) (places []connectors.Place) {
	var entries []aas.Entry
	if !strings.HasSuffix(strings.TrimSuffix(server, "/"), "/submodels") {
		entries, _ = client.List(ctx, server, "shells")
	}
	if len(entries) == 0 {
		entries, _ = client.List(ctx, server, "submodels")
	}
	for _, entry := range entries {
		places = append(places, connectors.Place{Name: cmp.Or(entry.IDShort, entry.ID), ID: entry.ID, URL: entry.URL})
	}
	return places
}

// offers lists the values within a place, or all for the zero place. A list of values is one offer.
func (x *index) offers(within place, zone *time.Location) (offers []connectors.Offer) {
	taken, list := map[string]bool{}, "["
	for _, path := range x.values {
		p := x.places[path]
		if !within.holds(p) || taken[path] || strings.HasPrefix(path, list) {
			continue
		}
		r := reading{zone: zone}
		o := connectors.Offer{
			Path: strings.Split(path, "."), Name: connectors.FieldName(path), Address: path,
			Type: cmp.Or(string(p.element.Type), "text"), Value: r.value(path, p.element), Writable: true,
		}
		if taken[path] = true; p.element.IsValueList() {
			o.Type, list = "list of "+string(p.element.Children[0].Type), path+"["
		}
		if len(r.faults) > 0 {
			o.Problem = r.faults[0].Detail
		}
		offers = append(offers, o)
	}
	return offers
}

func (p place) holds(other place) bool {
	rest, inside := strings.CutPrefix(other.path, p.path)
	return p.submodel == nil || p.submodel == other.submodel && inside && (p.path == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}
