package config

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"time"
	_ "time/tzdata" // a box may have no zone files
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"gateway/internal/spec"
)

// General is the settings that belong to no component.
type General struct {
	Name       Name                `setting:"name" default:"gateway" doc:"Names this box in MQTT topics and client ids."`
	Timezone   Zone                `setting:"timezone" default:"UTC" doc:"The zone of times written without one, and of windows' days and shifts, such as Europe/Berlin."`
	Web        Web                 `setting:"web" doc:"The gateway's own HTTP server."`
	Buffer     Buffer              `setting:"buffer" doc:"How much disk the backlog may take."`
	Limits     Limits              `setting:"limits" doc:"Bounds that keep a small box safe."`
	Aggregates spec.Map[spec.File] `setting:"aggregates" doc:"Aggregates written in JavaScript: each name with its file."`
}

// Web is the `web` setting.
type Web struct {
	Listen  Address     `setting:"listen" default:"127.0.0.1:8080" doc:"The address to listen on. Port 0 picks a free one. Other machines are served over HTTPS only."`
	Hosts   []string    `setting:"hosts" doc:"Names by which browsers reach this box, beside its addresses and its own host name."`
	Cert    spec.File   `setting:"cert" doc:"A PEM file of the certificate for HTTPS. By default the gateway makes its own."`
	Key     spec.File   `setting:"key" doc:"A PEM file of that certificate's key."`
	Folders []spec.Path `setting:"folders" doc:"Folders whose files a setting made on the page may name, beside the uploads. Only a change on the box can add one."`
}

// Buffer is the `buffer` setting.
type Buffer struct {
	Quota    spec.Size `setting:"quota" doc:"The most that the buffer may take, such as 500MB. By default it may take most of the free space."`
	WhenFull string    `setting:"when_full" default:"pause" choices:"pause,drop_oldest" doc:"Whether a full buffer pauses the intake, or makes room by deleting the oldest undelivered events."`
}

// Limits is the `limits` setting.
type Limits struct {
	Keys int `setting:"keys" default:"120000" min:"1" doc:"The most keys that one step holds. Events with further keys are rejected."`
}

// Document is a configuration file, with its components still to be decoded.
type Document struct {
	General
	Sources   spec.Map[*spec.Node] `setting:"sources" doc:"Where data comes from: each name with its type and settings."`
	Pipelines spec.Map[*spec.Node] `setting:"pipelines" doc:"What is done with it: each name with its input, steps and sinks."`
	Sinks     spec.Map[*spec.Node] `setting:"sinks" doc:"Where results go: each name with its type and settings."`
}

// PipelineSettings is one entry of `pipelines`.
type PipelineSettings struct {
	From  []string     `setting:"from,required" doc:"The source or pipeline to read, or a list of them to merge."`
	Steps []*spec.Node `setting:"steps" doc:"What to do with each event, in order."`
	To    []string     `setting:"to" doc:"The sink to write to, or a list of them."`
}

// Name is the name of a box, source, pipeline or sink.
type Name string

// Names end up in topics, client ids and URLs.
var nameShape = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_. -]*$`)

const longestName = 100

// UnmarshalText checks the name. It joins accents to their letters, so that names which look the same make the same topic.
func (n *Name) UnmarshalText(text []byte) error {
	text = norm.NFC.Bytes(text)
	if !nameShape.Match(text) || utf8.RuneCount(text) > longestName {
		return fmt.Errorf("%q cannot be a name; use up to 100 letters, digits, dots, dashes and underscores", text)
	}
	*n = Name(text)
	return nil
}

// Zone is a time zone, written by its IANA name.
type Zone struct {
	*time.Location
}

// UnmarshalText finds the zone.
func (z *Zone) UnmarshalText(text []byte) (err error) {
	if z.Location, err = time.LoadLocation(string(text)); err != nil {
		return fmt.Errorf("%q is not a time zone; write one like Europe/Berlin, America/New_York or UTC", text)
	}
	return nil
}

// Address is a host and port to listen on.
type Address string

// UnmarshalText checks the address.
func (a *Address) UnmarshalText(text []byte) error {
	_, port, err := net.SplitHostPort(string(text))
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return errors.New("write a host and a port, like 127.0.0.1:8080")
	}
	*a = Address(text)
	return nil
}
