package appliance

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const machinePortMAC = "52:54:00:00:00:02"

// resolve asks for a .local name, as a laptop at 192.168.50.9 on the second port's cable would.
func (g *guest) resolve(t *testing.T, name string) (address netip.Addr) {
	t.Helper()
	const headers = 14 + 20 + 8
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name + "."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	query := multicastFrame(get((&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack())(t))
	// QEMU's end of the cable shows itself with the box's first frame. All that came before the question is skipped.
	var qemu *net.UDPAddr
	frame := make([]byte, 2048)
	next := func(wait time.Duration) []byte {
		must(t, g.cable.SetReadDeadline(time.Now().Add(wait)))
		size, from, err := g.cable.ReadFromUDP(frame)
		if err != nil {
			return nil
		}
		qemu = from
		return frame[:size]
	}
	g.await(t, func() error {
		for more := true; more; {
			more = next(10*time.Millisecond) != nil
		}
		if _, err := g.cable.WriteToUDP(query, qemu); err != nil {
			return err
		}
		for got := next(3 * time.Second); got != nil; got = next(time.Second) {
			var answer dnsmessage.Message
			if len(got) < headers || answer.Unpack(got[headers:]) != nil {
				continue
			}
			for _, record := range answer.Answers {
				if a, ok := record.Body.(*dnsmessage.AResource); ok && record.Header.Name == question.Name {
					address = netip.AddrFrom4(a.A)
					return nil
				}
			}
		}
		return fmt.Errorf("nobody answers as %s", name)
	})
	return address
}

func multicastFrame(payload []byte) []byte {
	const mdnsPort = 5353
	be := binary.BigEndian
	udp := be.AppendUint16(be.AppendUint16(be.AppendUint16(be.AppendUint16(nil, mdnsPort), mdnsPort), uint16(8+len(payload))), 0)
	ip := []byte{0x45, 0, 0, 0, 0, 0, 0, 0, 255, 17, 0, 0, 192, 168, 50, 9, 224, 0, 0, 251}
	be.PutUint16(ip[2:], uint16(len(ip)+len(udp)+len(payload)))
	var sum uint32
	for word := range slices.Chunk(ip, 2) {
		sum += uint32(be.Uint16(word))
	}
	be.PutUint16(ip[10:], ^uint16(sum+sum>>16))
	ethernet := []byte{1, 0, 0x5e, 0, 0, 251, 0x52, 0x54, 0, 0, 0, 9, 8, 0}
	return slices.Concat(ethernet, ip, udp, payload)
}
