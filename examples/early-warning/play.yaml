# Plays a recording into the broker, as the machine would send it.
name: player
sources:
  recording: {type: file, path: "${RECORDING}", follow: false}
pipelines:
  readings: {from: recording, to: broker}
sinks:
  broker: {type: mqtt, url: "${BROKER_URL}", topic: plant/kiln/temperature}
