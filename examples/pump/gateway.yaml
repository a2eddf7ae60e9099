sources:
  rig:
    type: mqtt
    url: ${BROKER_URL:-tcp://localhost:1883}
    topics: ["rig/{pump}/telemetry"]
    time: datetime

pipelines:
  clean:
    from: rig
    steps:
      - rename: {Volume Flow RateRMS: flow, Accelerometer1RMS: vibration, Temperature: temperature}
      - keep: [pump, flow, vibration, temperature]
      - outliers: {flow: {min: 0, max: 200}}
      - fill: {last: [flow], by: pump}

  # The last half minute is compared with what is usual for this pump, once five minutes are known.
  faults:
    from: clean
    steps:
      - rolling: {size: 30s, by: pump, set: {flow_now: mean(flow), vibration_now: mean(vibration)}}
      - rolling:
          size: 20m
          by: pump
          set:
            known: count()
            flow_change: abs(flow_now / median(flow_now) - 1)
            vibration_rise: vibration_now / median(vibration_now) - 1
      - alarm:
          raise: known > 300 && (flow_change > 0.015 || vibration_rise > 0.3)
          clear: flow_change < 0.005 && vibration_rise < 0.1
          for: 10s
          by: pump
          as: fault
    to: [history, twin]

  minutes:
    from: clean
    steps:
      - window:
          size: 1m
          by: pump
          select: {readings: count(), mean_flow: mean(flow), peak_vibration: max(vibration), mean_temperature: mean(temperature)}
    to: [history, twin]

sinks:
  history:
    type: influxdb
    url: ${INFLUX_URL:-http://localhost:8086}
    database: plant
  twin:
    type: aas
    url: ${TWIN_URL:-http://localhost:8081/shells/Pump}
    fields: {fault: Condition.Fault, mean_flow: Condition.Flow}
