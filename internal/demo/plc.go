package demo

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gopcua/opcua/id"
	"github.com/gopcua/opcua/ua"
	"github.com/gopcua/opcua/uacp"
	"github.com/gopcua/opcua/uasc"
)

// The PLC has one object, with two variables.
const hydraulics = "Hydraulics"

var variables = []string{hydraulics + ".Pressure", hydraulics + ".OilTemperature"}

// plc is an OPC UA server that can be browsed and read. The library's own
// server would add the 3.5 MB of the standard's address space to every box's binary.
type plc struct {
	*uacp.Listener
	url    string
	values atomic.Pointer[[]float64]
}

func startPLC() (*plc, error) {
	listener, err := uacp.Listen(context.Background(), "opc.tcp://"+anyPort, nil)
	if err != nil {
		return nil, err
	}
	p := &plc{Listener: listener, url: "opc.tcp://" + listener.Addr().String()}
	p.set(0, 0)
	go func() {
		for {
			conn, err := listener.Accept(context.Background())
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err == nil {
				go p.serve(conn)
			}
		}
	}()
	return p, nil
}

// set takes a value for each of the variables.
func (p *plc) set(values ...float64) { p.values.Store(&values) }

func (p *plc) serve(conn *uacp.Conn) {
	defer conn.Close()
	ctx := context.Background()
	config := &uasc.Config{SecurityPolicyURI: ua.SecurityPolicyURINone, SecurityMode: ua.MessageSecurityModeNone, Lifetime: uint32(time.Hour.Milliseconds())}
	channel, err := uasc.NewServerSecureChannel(p.url, conn, config, make(chan error, 1), conn.ID(), 1, 1)
	for err == nil {
		message := channel.Receive(ctx)
		if _, leaves := message.Request().(*ua.CloseSecureChannelRequest); leaves {
			return
		}
		if err = message.Err; err == nil && message.Request() != nil {
			err = channel.SendResponseWithContext(ctx, message.RequestID, p.answer(message.Request()))
		}
	}
}

func (p *plc) answer(request ua.Request) ua.Response {
	header := &ua.ResponseHeader{
		Timestamp: time.Now(), RequestHandle: request.Header().RequestHandle,
		ServiceDiagnostics: &ua.DiagnosticInfo{}, AdditionalHeader: ua.NewExtensionObject(nil),
	}
	switch request := request.(type) {
	case *ua.GetEndpointsRequest:
		return &ua.GetEndpointsResponse{ResponseHeader: header, Endpoints: p.endpoints()}
	case *ua.CreateSessionRequest:
		session := ua.NewNumericNodeID(1, 1)
		return &ua.CreateSessionResponse{
			ResponseHeader: header, SessionID: session, AuthenticationToken: session, RevisedSessionTimeout: request.RequestedSessionTimeout,
			ServerEndpoints: p.endpoints(), ServerSignature: &ua.SignatureData{},
		}
	case *ua.ActivateSessionRequest:
		return &ua.ActivateSessionResponse{ResponseHeader: header}
	case *ua.CloseSessionRequest:
		return &ua.CloseSessionResponse{ResponseHeader: header}
	case *ua.ReadRequest:
		response := &ua.ReadResponse{ResponseHeader: header}
		for _, read := range request.NodesToRead {
			response.Results = append(response.Results, p.read(read))
		}
		return response
	case *ua.BrowseRequest:
		response := &ua.BrowseResponse{ResponseHeader: header}
		for _, node := range request.NodesToBrowse {
			response.Results = append(response.Results, &ua.BrowseResult{References: childrenOf(node.NodeID)})
		}
		return response
	}
	header.ServiceResult = ua.StatusBadServiceUnsupported
	return &ua.ServiceFault{ResponseHeader: header}
}

func (p *plc) endpoints() []*ua.EndpointDescription {
	return []*ua.EndpointDescription{{
		EndpointURL: p.url, SecurityMode: ua.MessageSecurityModeNone, SecurityPolicyURI: ua.SecurityPolicyURINone,
		Server:              &ua.ApplicationDescription{ApplicationURI: "urn:demo:plc", ApplicationName: ua.NewLocalizedText("Demo PLC")},
		UserIdentityTokens:  []*ua.UserTokenPolicy{{PolicyID: "Anonymous", TokenType: ua.UserTokenTypeAnonymous}},
		TransportProfileURI: "http://opcfoundation.org/UA-Profile/Transport/uatcp-uasc-uabinary",
	}}
}

func isStandard(node *ua.NodeID, number uint32) bool {
	return node.Namespace() == 0 && node.IntID() == number
}

func (p *plc) read(read *ua.ReadValueID) *ua.DataValue {
	var value any
	switch i := slices.Index(variables, read.NodeID.StringID()); {
	case isStandard(read.NodeID, id.Server_NamespaceArray):
		value = []string{"http://opcfoundation.org/UA/", "urn:demo:plc"}
	case isStandard(read.NodeID, id.Server_ServerStatus_State):
		value = int32(ua.ServerStateRunning)
	case i < 0 || read.NodeID.Namespace() != 1:
		return &ua.DataValue{EncodingMask: ua.DataValueStatusCode, Status: ua.StatusBadNodeIDUnknown}
	case read.AttributeID == ua.AttributeIDValue:
		value = (*p.values.Load())[i]
	case read.AttributeID == ua.AttributeIDDataType:
		value = ua.NewNumericNodeID(0, id.Double)
	default:
		return &ua.DataValue{EncodingMask: ua.DataValueStatusCode, Status: ua.StatusBadAttributeIDInvalid}
	}
	return &ua.DataValue{EncodingMask: ua.DataValueValue | ua.DataValueSourceTimestamp, Value: ua.MustVariant(value), SourceTimestamp: time.Now()}
}

func childrenOf(node *ua.NodeID) (children []*ua.ReferenceDescription) {
	add := func(name string, class ua.NodeClass, definition uint32) {
		short := strings.TrimPrefix(name, hydraulics+".")
		children = append(children, &ua.ReferenceDescription{
			ReferenceTypeID: ua.NewNumericNodeID(0, id.HasComponent), IsForward: true, NodeID: ua.NewStringExpandedNodeID(1, name),
			BrowseName: &ua.QualifiedName{NamespaceIndex: 1, Name: short}, DisplayName: ua.NewLocalizedText(short),
			NodeClass: class, TypeDefinition: ua.NewNumericExpandedNodeID(0, definition),
		})
	}
	switch {
	case isStandard(node, id.ObjectsFolder):
		add(hydraulics, ua.NodeClassObject, id.BaseObjectType)
	case node.StringID() == hydraulics:
		for _, variable := range variables {
			add(variable, ua.NodeClassVariable, id.BaseDataVariableType)
		}
	}
	return children
}
