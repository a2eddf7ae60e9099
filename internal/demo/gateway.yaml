# Three presses share one hydraulic unit and one cooling circuit.
name: demo
web: {listen: "127.0.0.1:0"}

sources:
  line:
    type: mqtt
    url: BROKER
    topics: ["plant/{machine}/telemetry"]
    time: ts
  plc:
    type: opcua
    url: PLC
    every: 250ms
    fields: {pressure: "ns=1;s=Hydraulics.Pressure"}
  twin:
    type: aas
    url: TWINS/shells/Line
    every: 250ms
    fields: {mass_flow: Cooling.Inlet.MassFlow}

pipelines:
  overheating:
    from: line
    steps:
      - lookup: {from: plc}
      - lookup: {from: twin}
      - trend: {when: temperature > 75, events: 4, by: machine, as: hot}
      - model: {file: failure.h5, inputs: [temperature, pressure, mass_flow], as: risk}
    to: [condition, results]
  alarms:
    from: overheating
    steps:
      - alarm: {raise: risk > 0.9, clear: risk < 0.5, by: machine, as: failing}
    to: results

sinks:
  condition:
    type: aas
    url: TWINS/shells/{machine}/submodels/Condition
    fields: {risk: FailureRisk, hot: Overheating}
  results:
    type: mqtt
    url: BROKER
    topic: "results/{pipeline}/{machine}"
