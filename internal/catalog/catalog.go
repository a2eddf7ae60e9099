// Package catalog lists every kind of source, step and sink that the gateway has.
package catalog

import (
	"gateway/connectors"
	"gateway/connectors/aas"
	"gateway/connectors/file"
	"gateway/connectors/influxdb"
	"gateway/connectors/mqtt"
	"gateway/ml"
	"gateway/processing"
)

// Sources are the kinds of source.
var Sources = []connectors.SourceKind{
	mqtt.Source,
	aas.Source,
	file.Source,
}

// Steps are the kinds of step.
var Steps = []processing.Kind{
	processing.Filter,
	ml.Step,
}

// Sinks are the kinds of sink.
var Sinks = []connectors.SinkKind{
	aas.Sink,
	aas.ServerSink,
	influxdb.Sink,
	mqtt.Sink,
}
