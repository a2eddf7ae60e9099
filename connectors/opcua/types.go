package opcua

import (
	"context"

	"github.com/gopcua/opcua/ua"
)

// nodeType is what a variable holds.
type nodeType struct {
	// id is a built-in type, or zero if that cannot be told.
	id    ua.TypeID
	array bool
	// writable says that the server lets this user write it.
	writable bool
	// present is the node's value now.
	present *ua.DataValue
}

func (t nodeType) String() string {
	name := typeName(t.id)
	if t.id == 0 {
		name = "unknown type"
	}
	if t.array {
		return "array of " + name
	}
	return name
}

// typesOf goes by each node's declared type if that is built in. For
// enumerations, subtypes and abstract types it goes by the present value.
func (s *session) typesOf(ctx context.Context, nodes []*ua.NodeID) ([]nodeType, error) {
	var reads []*ua.ReadValueID
	for _, node := range nodes {
		reads = append(reads, attribute(node, ua.AttributeIDDataType), attribute(node, ua.AttributeIDValue), attribute(node, ua.AttributeIDUserAccessLevel))
	}
	results, err := s.read(ctx, reads)
	if err != nil {
		return nil, err
	}
	types := make([]nodeType, len(nodes))
	for i := range types {
		t, declared := &types[i], results[3*i].Value
		t.writable = wholeOf(results[3*i+2])&int64(ua.AccessLevelTypeCurrentWrite) != 0
		if t.present = results[3*i+1]; t.present.Value != nil {
			t.id, t.array = t.present.Value.Type(), t.present.Value.Has(ua.VariantArrayValues)
		}
		if declared == nil {
			continue
		}
		if name, _ := declared.Value().(*ua.NodeID); name != nil && name.Namespace() == 0 && 0 < name.IntID() && name.IntID() <= uint32(ua.TypeIDLocalizedText) {
			t.id = ua.TypeID(name.IntID())
		}
	}
	return types, nil
}
