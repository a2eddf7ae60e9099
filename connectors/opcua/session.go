package opcua

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gopcua/opcua/id"
	"github.com/gopcua/opcua/ua"

	"gateway/connectors"
)

const (
	// largestRequest is the most nodes in one request, whatever the server allows.
	largestRequest = 2500
	largestBrowse  = 100
	// fewNodes is a request whose answer, if it is too large, is so because of single values.
	fewNodes = 64
	// checkEvery is the longest that a session goes without a request.
	checkEvery = 5 * time.Second
	// farewell is how long a server gets to close a session.
	farewell = time.Second
)

var (
	// tooLarge are the ways in which servers say that an answer does not fit.
	tooLarge = []ua.StatusCode{ua.StatusBadResponseTooLarge, ua.StatusBadEncodingLimitsExceeded, ua.StatusBadTCPMessageTooLarge}
	// tooMuch are the answers to a request that must be split.
	tooMuch = append([]ua.StatusCode{ua.StatusBadTooManyOperations, ua.StatusBadRequestTooLarge}, tooLarge...)
)

// session is a connection that is logged in.
type session struct {
	*channel
	server *server
	// lifetime is how long the server keeps the session without a request.
	lifetime   time.Duration
	namespaces []string
	// The most nodes in one request, of each kind.
	perRead, perWrite, perBrowse, perMonitor int
}

// learn reads the server's limits and namespaces.
func (s *session) learn() error {
	s.perRead, s.perWrite, s.perBrowse, s.perMonitor = largestRequest, largestRequest, largestBrowse, largestRequest
	declared, err := s.read(s.alive, values(
		ua.NewNumericNodeID(0, id.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead),
		ua.NewNumericNodeID(0, id.Server_ServerCapabilities_OperationLimits_MaxNodesPerWrite),
		ua.NewNumericNodeID(0, id.Server_ServerCapabilities_OperationLimits_MaxNodesPerBrowse),
		ua.NewNumericNodeID(0, id.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall),
		ua.NewNumericNodeID(0, id.Server_NamespaceArray),
	))
	if err != nil {
		return err
	}
	namespaces, _ := valueOf(declared[4])
	for _, uri := range namespaces.List() {
		s.namespaces = append(s.namespaces, uri.Text())
	}
	for i, limit := range []*int{&s.perRead, &s.perWrite, &s.perBrowse, &s.perMonitor} {
		if most := wholeOf(declared[i]); most > 0 {
			*limit = int(min(int64(*limit), most))
		}
	}
	return nil
}

// keepAlive keeps the server from dropping a session that is seldom used, and notices when it has.
func (s *session) keepAlive() {
	defer connectors.Contain(s.end)
	every := checkEvery
	if s.lifetime > 0 {
		every = min(every, s.lifetime/3)
	}
	request := &ua.ReadRequest{NodesToRead: values(ua.NewNumericNodeID(0, id.Server_ServerStatus_State))}
	for {
		select {
		case <-s.alive.Done():
			return
		case <-time.After(every):
		}
		if _, err := call[*ua.ReadResponse](s.alive, s.channel, request); err != nil {
			s.end(err)
		}
	}
}

// close frees the server's session at once, and its subscription with it.
func (s *session) close() {
	if s.token != nil {
		_, _ = await[*ua.CloseSessionResponse](context.Background(), s.channel, &ua.CloseSessionRequest{DeleteSubscriptions: true}, farewell)
	}
	s.channel.close()
}

// inParts sends items in requests of at most limit, which it lowers if the server refuses that many.
func inParts[T, R any](limit *int, items []T, send func([]T) ([]R, error)) ([]R, error) {
	all := make([]R, 0, len(items))
	for len(items) > 0 {
		part := items[:min(len(items), *limit)]
		results, err := send(part)
		switch {
		case len(part) > 1 && slices.Contains(tooMuch, statusOf(err)):
			*limit = len(part) / 2
		case err != nil:
			return nil, err
		case len(results) != len(part):
			return nil, fmt.Errorf("the server gave %d results for %d nodes", len(results), len(part))
		default:
			all, items = append(all, results...), items[len(part):]
		}
	}
	return all, nil
}

func attribute(node *ua.NodeID, which ua.AttributeID) *ua.ReadValueID {
	return &ua.ReadValueID{NodeID: node, AttributeID: which, DataEncoding: &ua.QualifiedName{}}
}

func values(nodes ...*ua.NodeID) []*ua.ReadValueID {
	reads := make([]*ua.ReadValueID, len(nodes))
	for i, node := range nodes {
		reads[i] = attribute(node, ua.AttributeIDValue)
	}
	return reads
}

func (s *session) read(ctx context.Context, reads []*ua.ReadValueID) ([]*ua.DataValue, error) {
	return inParts(&s.perRead, reads, func(part []*ua.ReadValueID) ([]*ua.DataValue, error) { return s.readPart(ctx, part) })
}

// readPart singles out a value that is too large for any answer, so that it costs only itself.
func (s *session) readPart(ctx context.Context, part []*ua.ReadValueID) ([]*ua.DataValue, error) {
	response, err := call[*ua.ReadResponse](ctx, s.channel, &ua.ReadRequest{NodesToRead: part, TimestampsToReturn: ua.TimestampsToReturnBoth})
	switch status := statusOf(err); {
	case err == nil:
		return response.Results, nil
	case !slices.Contains(tooLarge, status), len(part) > fewNodes:
		return nil, err
	case len(part) == 1:
		return []*ua.DataValue{{Status: status}}, nil
	}
	return inParts(new((len(part)+1)/2), part, func(half []*ua.ReadValueID) ([]*ua.DataValue, error) { return s.readPart(ctx, half) })
}
