sources:
  plc:
    type: opcua
    url: ${PLC_URL}
    every: 1s
    fields:
      process: "ns=2;s=Mill.ProcessTemperature"
      speed: "ns=2;s=Mill.Speed"
      torque: "ns=2;s=Mill.Torque"
      wear: "ns=2;s=Mill.ToolWear"
  twin:
    type: aas
    url: ${TWIN_URL}
    every: 1s
    fields: {air: Conditions.AirTemperature, quality: Conditions.ProductQuality}

pipelines:
  # Training reads this pipeline too, so that the models meet the same features twice.
  features:
    from: plc
    steps:
      - lookup: {from: twin}
      - set:
          power: torque * speed * 2 * pi() / 60
          warming: process - air
          grade: 'quality == "H" ? 2 : quality == "M" ? 1 : quality == "L" ? 0 : null'
  risk:
    from: features
    steps:
      - model: {file: failure.keras, order: order.json, as: network}
      - model: {file: failure.onnx, order: order.json, as: trees}
      - keep: [air, quality, process, speed, torque, wear, network, trees]
    to: results

sinks:
  results:
    type: mqtt
    url: ${BROKER_URL}
    topic: mills/{gateway}/risk
