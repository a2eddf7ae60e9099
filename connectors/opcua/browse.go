package opcua

import (
	"context"
	"fmt"
	"slices"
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
	// path is its browse names, joined by dots.
	path     string
	variable bool
}

// Browse lists the variables below a node, or below the Objects folder if that is "".
func (a *Address) Browse(ctx context.Context, env connectors.Env, below string) ([]connectors.Offer, error) {
	server, err := a.server(env)
	if err != nil {
		return nil, err
	}
	s, err := server.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	start := objects
	if below != "" {
		var name nodeName
		if err := name.UnmarshalText([]byte(below)); err != nil {
			return nil, err
		}
		if start, err = s.finder().find(ctx, name); err != nil {
			return nil, err
		}
	}
	variables, err := s.variablesBelow(ctx, start)
	if err != nil {
		return nil, err
	}
	return s.offers(ctx, variables)
}

// variablesBelow goes level by level, so that a request covers many nodes. It leaves out the server's own diagnostics.
func (s *session) variablesBelow(ctx context.Context, start *ua.NodeID) (variables []visit, err error) {
	seen := map[string]bool{start.String(): true, ua.NewNumericNodeID(0, id.Server).String(): true}
	for level := []visit{{id: start}}; len(level) > 0; {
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
				v := visit{ua.NewNodeIDFromExpandedNodeID(child.NodeID), strings.TrimPrefix(parent.path+"."+child.BrowseName.Name, "."), child.NodeClass == ua.NodeClassVariable}
				if !seen[v.id.String()] && child.NodeID.ServerIndex == 0 {
					seen[v.id.String()], next = true, append(next, v)
				}
			}
		}
		level, variables = next, append(variables, next...)
	}
	variables = slices.DeleteFunc(variables, func(v visit) bool { return !v.variable })
	slices.SortStableFunc(variables, func(a, b visit) int { return strings.Compare(a.path, b.path) })
	return variables, nil
}

func idsOf(visits []visit) []*ua.NodeID {
	ids := make([]*ua.NodeID, len(visits))
	for i, v := range visits {
		ids[i] = v.id
	}
	return ids
}

// offers names each node by its namespace's URI, which outlasts a change of the PLC's program.
func (s *session) offers(ctx context.Context, variables []visit) ([]connectors.Offer, error) {
	types, err := s.typesOf(ctx, idsOf(variables))
	offers, namespaces := make([]connectors.Offer, len(types)), s.namespaces
	for i, t := range types {
		v := variables[i]
		offers[i] = connectors.Offer{Name: v.path, Address: v.id.String(), Type: typeName(t.id)}
		if index := int(v.id.Namespace()); 0 < index && index < len(namespaces) && !strings.Contains(namespaces[index], ";") {
			_, identifier, _ := strings.Cut(v.id.String(), ";")
			offers[i].Address = "nsu=" + namespaces[index] + ";" + identifier
		}
		var fault *connectors.Fault
		if offers[i].Value, fault = valueOf(t.present); fault != nil {
			offers[i].Problem = fault.Detail
		}
	}
	return offers, err
}
