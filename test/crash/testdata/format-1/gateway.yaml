# Every step that keeps state. Event time runs fast, so that no wait is ever over by the clock.
# For the same reason no wait ends on the minute.
web: {listen: "127.0.0.1:0"}
buffer: {quota: 4MB}
aggregates: {swing: swing.js}
sources:
  line: {type: mqtt, url: "BROKER", topics: ["plant/{machine}"], time: ts}
  recorded: {type: file, path: shifts.jsonl, time: ts}
pipelines:
  shifts: {from: recorded, to: [history]}
  cleaned:
    from: line
    steps:
      - truncate: {from: 2m, by: machine}
      - fill: {last: [x], mean: [y], by: machine}
      - delta: {field: seq, by: machine, as: used}
      - deadband: {fields: {x: 2}, by: machine}
      - limit: {events: 200}
    to: [history]
  followed:
    from: line
    steps:
      - reorder: {wait: 630s, by: machine}
      - trend: {when: x > 2, events: 3, by: machine, as: hot}
      - trend: {when: x > 0, for: 10m, by: machine, as: warm}
      - rolling: {size: 20m, by: machine, set: {middle: median(x), spread: stddev(y)}}
      - rolling: {events: 5, by: machine, set: {swing: swing(x)}}
      - rolling: {set: {total: count(), most: max(y)}}
      - reduce: {as: smooth, start: seq, next: 0.5 * smooth + seq, by: machine}
      - forecast: {field: x, events: 12, by: machine, as: predicted, score: score}
      - model: {file: sequence.onnx, inputs: [x, y], by: machine, as: risk}
    to: [history]
  tumbling:
    from: line
    steps:
      - window: {size: 15m, wait: 630s, by: machine, select: {n: count(), mean: mean(x), slope: "slope(x, seq)", top: "at_max(seq, x)", p90: "percentile(y, 90)"}}
    to: [history]
  chained: {from: tumbling, steps: [{window: {size: 30m, wait: 630s, select: {n: sum(n)}}}], to: [history]}
  hopping:
    from: line
    steps:
      - window: {size: 30m, every: 10m, wait: 630s, by: machine, select: {high: duration(x > 4), area: integral(y), least: min(x)}}
    to: [history]
  counted: {from: line, steps: [{window: {events: 7, every: 3, by: machine, select: {sum: sum(x), first: first(y)}}}], to: [history]}
  cycles: {from: line, steps: [{window: {while: x > 1, wait: 630s, by: machine, select: {n: count()}}}], to: [history]}
  resampled: {from: line, steps: [{resample: {every: 7m, fields: [x], by: machine}}], to: [history]}
  pairs: {from: line, steps: [{join: {with: line, by: machine, between: [-1m, -1m], wait: 630s, as: before}}], to: [history]}
  enriched: {from: line, steps: [{lookup: {from: counted, by: machine}}], to: [history]}
  pivoted: {from: line, steps: [{pivot: {name: machine, value: x}}], to: [history]}
  alarms: {from: line, steps: [{alarm: {raise: x > 7, clear: x < 2, by: machine}}], to: [history]}
  patterns: {from: line, steps: [{sequence: {match: [x < 2, x > 7, x == 5], by: machine}}], to: [history]}
  quiet: {from: line, steps: [{silence: {for: 3650d, by: machine}}], to: [history]}
sinks:
  history: {type: influxdb, url: "SINK", database: plant}
