name: early-warning

sources:
  machine:
    type: mqtt
    url: ${BROKER_URL}
    topics: ["plant/{machine}/temperature"]
    # Without this, readings get their time of arrival, and a backlog looks like one moment.
    time: time

pipelines:
  warnings:
    from: machine
    steps:
      # A short window would follow a slow fault, and so expect it.
      - forecast: {field: value, size: 21d, by: machine, as: expected, score: score}
      - alarm: {raise: score > 2.75, for: 150m, clear: score < 1, by: machine, as: unusual}
    to: alarms

sinks:
  alarms:
    type: mqtt
    url: ${BROKER_URL}
    topic: alarms/{machine}
    retain: true
