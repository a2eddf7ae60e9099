// Package catalog lists every kind of source, step and sink that the gateway has.
package catalog

import (
	"gateway/cep"
	"gateway/connectors"
	"gateway/connectors/aas"
	"gateway/connectors/file"
	"gateway/connectors/filesink"
	"gateway/connectors/gpio"
	"gateway/connectors/heartbeat"
	"gateway/connectors/http"
	"gateway/connectors/i2c"
	"gateway/connectors/influxdb"
	"gateway/connectors/modbus"
	"gateway/connectors/mqtt"
	"gateway/connectors/opcua"
	"gateway/connectors/spi"
	"gateway/ml"
	"gateway/processing"
)

// Sources are the kinds of source.
var Sources = []connectors.SourceKind{
	opcua.Source,
	mqtt.Source,
	aas.Source,
	file.Source,
	heartbeat.Source,
	modbus.Source,
	http.Source,
	gpio.Source,
	i2c.Source,
	spi.Source,
}

// Steps are the kinds of step.
var Steps = []processing.Kind{
	processing.Filter,
	processing.Set,
	processing.Keep,
	processing.Drop,
	processing.Rename,
	processing.Fill,
	processing.Require,
	processing.Outliers,
	processing.Truncate,
	processing.Scale,
	processing.Resample,
	processing.Delta,
	processing.Deadband,
	processing.Lookup,
	cep.Limit,
	cep.Trend,
	cep.Window,
	cep.Rolling,
	cep.Reduce,
	cep.Forecast,
	cep.Reorder,
	cep.Join,
	cep.Pivot,
	cep.Alarm,
	cep.Sequence,
	cep.Silence,
	ml.Step,
}

// Sinks are the kinds of sink.
var Sinks = []connectors.SinkKind{
	opcua.Sink,
	aas.Sink,
	aas.ServerSink,
	influxdb.Sink,
	mqtt.Sink,
	http.Sink,
	filesink.Sink,
	gpio.Sink,
}
