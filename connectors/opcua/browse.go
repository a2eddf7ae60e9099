package opcua

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gopcua/opcua/id"
	"github.com/gopcua/opcua/ua"

	"gateway/connectors"
)

// maxBrowsed is the most nodes that Browse visits.
const maxBrowsed = 100_000

// visit is a node that browsing has come to.
type visit struct {
	id *ua.NodeID
	// path is its browse names.
	path     []string
	variable bool
}

// Browse lists the variables below a node, or below the Objects folder if that is "".
func (a *Address) Browse(ctx context.Context, env connectors.Env, below string) (listing connectors.Listing, err error) {
	name := nodeName(objects.String())
	if below != "" {
		if err := name.UnmarshalText([]byte(below)); err != nil {
			return listing, err
		}
	}
	server, err := a.server(env)
	if err != nil {
		return listing, err
	}
	s, err := server.connect(ctx)
	if err != nil {
		return listing, err
	}
	defer s.close()
	start, err := s.visit(ctx, name)
	if err != nil {
		return listing, fmt.Errorf("%s: %w", name, err)
	}
	variables, err := s.variablesFrom(ctx, start)
	if err == nil {
		listing.Offers, err = s.offers(ctx, variables)
	}
	return listing, err
}

// visit finds the node at which browsing starts. A variable is listed itself.
func (s *session) visit(ctx context.Context, name nodeName) (v visit, err error) {
	if v.id, err = s.finder().find(ctx, name); err != nil || v.id.String() == objects.String() {
		return v, err
	}
	results, err := s.read(ctx, []*ua.ReadValueID{attribute(v.id, ua.AttributeIDNodeClass), attribute(v.id, ua.AttributeIDBrowseName)})
	if err != nil {
		return v, err
	}
	if isUnknown(results[0].Status) && name.steps() == nil {
		return v, refusal{s.host, results[0].Status}
	}
	if wholeOf(results[0]) == int64(ua.NodeClassVariable) {
		own, _ := valueOf(results[1])
		v.path, v.variable = []string{own.Text()}, true
	}
	return v, nil
}

// variablesFrom goes level by level, so that a request covers many nodes. It leaves out the server's own diagnostics.
func (s *session) variablesFrom(ctx context.Context, start visit) ([]visit, error) {
	seen := map[string]bool{start.id.String(): true, ua.NewNumericNodeID(0, id.Server).String(): true}
	visits := []visit{start}
	for level := visits; len(level) > 0; {
		if len(seen) > maxBrowsed {
			return nil, fmt.Errorf("the server has more than %d nodes; browse a part of it, by giving a node or path after the URL", maxBrowsed)
		}
		children, err := s.browse(ctx, idsOf(level))
		if err != nil {
			return nil, err
		}
		var next []visit
		for i, parent := range level {
			for _, child := range children[i] {
				v := visit{ua.NewNodeIDFromExpandedNodeID(child.NodeID), append(slices.Clip(parent.path), child.BrowseName.Name), child.NodeClass == ua.NodeClassVariable}
				if !seen[v.id.String()] && child.NodeID.ServerIndex == 0 {
					seen[v.id.String()], next = true, append(next, v)
				}
			}
		}
		level, visits = next, append(visits, next...)
	}
	visits = slices.DeleteFunc(visits, func(v visit) bool { return !v.variable })
	slices.SortStableFunc(visits, func(a, b visit) int { return slices.Compare(a.path, b.path) })
	return visits, nil
}

func idsOf(visits []visit) []*ua.NodeID {
	ids := make([]*ua.NodeID, len(visits))
	for i, v := range visits {
		ids[i] = v.id
	}
	return ids
}

func (s *session) offers(ctx context.Context, variables []visit) ([]connectors.Offer, error) {
	types, err := s.typesOf(ctx, idsOf(variables))
	offers, taken := make([]connectors.Offer, len(types)), map[string]int{}
	for i, t := range types {
		v := variables[i]
		o := connectors.Offer{Path: v.path, Name: connectors.FieldName(strings.Join(v.path, ".")), Address: s.address(v.id), Type: t.String(), Writable: t.writable}
		for base := o.Name; taken[o.Name] > 0; {
			taken[base]++
			o.Name = base + "_" + strconv.Itoa(taken[base])
		}
		taken[o.Name] = 1
		var fault *connectors.Fault
		if o.Value, fault = valueOf(t.present); fault != nil {
			o.Problem = fault.Detail
		}
		offers[i] = o
	}
	return offers, err
}

// address names a node by its namespace's URI, which outlasts a change of the PLC's program.
func (s *session) address(node *ua.NodeID) string {
	index := int(node.Namespace())
	if index == 0 || index >= len(s.namespaces) || strings.Contains(s.namespaces[index], ";") {
		return node.String()
	}
	_, identifier, _ := strings.Cut(node.String(), ";")
	return "nsu=" + s.namespaces[index] + ";" + identifier
}
