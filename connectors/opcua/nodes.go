package opcua

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gopcua/opcua/id"
	"github.com/gopcua/opcua/ua"

	"gateway/internal/suggest"
)

// maxChildren is the most children of one node that are listed.
const maxChildren = 200_000

// nodeName is how a user names a node: by its id, or by its path from the Objects folder.
type nodeName string

var (
	idShape = regexp.MustCompile(`^(?:(ns=\d+|nsu=.+?);)?([isgb]=.+)$`)
	// stepShape is a browse name, perhaps with its namespace's index.
	stepShape = regexp.MustCompile(`^(?:(\d+):)?(.*)$`)
	objects   = ua.NewNumericNodeID(0, id.ObjectsFolder)
)

func (n *nodeName) UnmarshalText(text []byte) error {
	*n = nodeName(strings.TrimSpace(string(text)))
	if n.steps() != nil {
		return nil
	}
	if parts := idShape.FindStringSubmatch(string(*n)); parts != nil {
		if _, err := n.id([]string{strings.TrimPrefix(parts[1], "nsu=")}); err == nil {
			return nil
		}
	}
	return errors.New(`write a node like "ns=2;s=Press.Pressure", "ns=2;i=7", "nsu=urn:plc;i=7" or /Press/Pressure`)
}

// steps returns the names on a browse path, and nil for an id.
func (n nodeName) steps() []string {
	path := strings.TrimPrefix(string(n), "/")
	rest, fromObjects := strings.CutPrefix(strings.TrimPrefix(path, "0:"), "Objects/")
	switch {
	case fromObjects:
		return strings.Split(rest, "/")
	case path != string(n) && path != "":
		return strings.Split(path, "/")
	}
	return nil
}

// id parses an id. A namespace's index may differ from one connection to the next.
func (n nodeName) id(namespaces []string) (*ua.NodeID, error) {
	parts := idShape.FindStringSubmatch(string(n))
	namespace := cmp.Or(parts[1], "ns=0")
	if uri, byURI := strings.CutPrefix(namespace, "nsu="); byURI {
		index := slices.Index(namespaces, uri)
		if index < 0 {
			return nil, fmt.Errorf("the server has no namespace %q%s", uri, suggest.Hint(uri, namespaces))
		}
		namespace = "ns=" + strconv.Itoa(index)
	}
	return ua.ParseNodeID(namespace + ";" + parts[2])
}

// finder turns names into ids. It browses each node on the way only once.
type finder struct {
	session  *session
	children map[string]*folder
	// failure is what has broken the session.
	failure error
}

type folder struct {
	byName map[string][]*ua.ReferenceDescription
	names  []string
	// hinted says that a nearest match was sought here, which takes time.
	hinted bool
}

func (s *session) finder() *finder { return &finder{session: s, children: map[string]*folder{}} }

// find says why a node cannot be found. Check failure afterwards.
func (f *finder) find(ctx context.Context, name nodeName) (*ua.NodeID, error) {
	steps := name.steps()
	if steps == nil {
		return name.id(f.session.namespaces)
	}
	node := objects
	for _, step := range steps {
		parent := f.folder(ctx, node)
		if f.failure != nil {
			return nil, f.failure
		}
		var err error
		if node, err = parent.child(step); err != nil {
			return nil, err
		}
	}
	return node, nil
}

func (f *finder) folder(ctx context.Context, node *ua.NodeID) *folder {
	if known := f.children[node.String()]; known != nil || f.failure != nil {
		return known
	}
	var found [][]*ua.ReferenceDescription
	if found, f.failure = f.session.browse(ctx, []*ua.NodeID{node}); f.failure != nil {
		return nil
	}
	listed := &folder{byName: map[string][]*ua.ReferenceDescription{}}
	for _, child := range found[0] {
		name := child.BrowseName.Name
		listed.byName[name], listed.names = append(listed.byName[name], child), append(listed.names, name)
	}
	f.children[node.String()] = listed
	return listed
}

func (f *folder) child(step string) (node *ua.NodeID, err error) {
	parts := stepShape.FindStringSubmatch(step)
	for _, child := range f.byName[parts[2]] {
		if parts[1] != "" && parts[1] != strconv.Itoa(int(child.BrowseName.NamespaceIndex)) {
			continue
		}
		if node != nil && node.String() != child.NodeID.NodeID.String() {
			return nil, fmt.Errorf("several nodes are called %q there; give its namespace, as in %d:%s, or its id", step, child.BrowseName.NamespaceIndex, parts[2])
		}
		node = ua.NewNodeIDFromExpandedNodeID(child.NodeID)
	}
	if node != nil {
		return node, nil
	}
	hint := ""
	if !f.hinted {
		hint, f.hinted = suggest.Hint(parts[2], f.names), true
	}
	return nil, fmt.Errorf("there is no %q on that path%s", step, hint)
}

// browse returns the objects and variables below each node.
func (s *session) browse(ctx context.Context, nodes []*ua.NodeID) ([][]*ua.ReferenceDescription, error) {
	return inParts(&s.perBrowse, nodes, func(part []*ua.NodeID) (all [][]*ua.ReferenceDescription, err error) {
		request := &ua.BrowseRequest{View: &ua.ViewDescription{ViewID: ua.NewTwoByteNodeID(0)}}
		for _, node := range part {
			request.NodesToBrowse = append(request.NodesToBrowse, &ua.BrowseDescription{
				NodeID: node, BrowseDirection: ua.BrowseDirectionForward, ResultMask: uint32(ua.BrowseResultMaskAll),
				ReferenceTypeID: ua.NewNumericNodeID(0, id.HierarchicalReferences), IncludeSubtypes: true,
				NodeClassMask: uint32(ua.NodeClassObject | ua.NodeClassVariable),
			})
		}
		response, err := call[*ua.BrowseResponse](ctx, s.channel, request)
		if err != nil {
			return nil, err
		}
		for _, result := range response.Results {
			children, err := s.allPages(ctx, result)
			if err != nil {
				return nil, err
			}
			all = append(all, children)
		}
		if slices.ContainsFunc(response.Results, func(r *ua.BrowseResult) bool { return r.StatusCode == ua.StatusBadNoContinuationPoints }) {
			return nil, refusal{s.host, ua.StatusBadTooManyOperations}
		}
		return all, nil
	})
}

func (s *session) allPages(ctx context.Context, page *ua.BrowseResult) ([]*ua.ReferenceDescription, error) {
	children := page.References
	for len(page.ContinuationPoint) > 0 && len(children) < maxChildren {
		response, err := call[*ua.BrowseNextResponse](ctx, s.channel, &ua.BrowseNextRequest{ContinuationPoints: [][]byte{page.ContinuationPoint}})
		if err != nil {
			return nil, err
		}
		if len(response.Results) == 0 || len(response.Results[0].References) == 0 {
			break
		}
		page = response.Results[0]
		children = append(children, page.References...)
	}
	return children, nil
}
