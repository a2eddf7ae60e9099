# A TMP102 on I2C watches a cabinet, and a relay runs its fan.
sources:
  cabinet:
    type: i2c
    bus: 1
    address: 0x48
    fields:
      # Register 0 holds twelve bits at the top of two bytes, in steps of 1/16 °C.
      temperature: {register: 0x00, type: int16, bits: 4-15, scale: 0.0625}

pipelines:
  readings:
    from: cabinet
    to: log
  cooling:
    from: cabinet
    steps:
      - alarm: {raise: temperature > 40, clear: temperature < 35, as: fan}
    to: relays

sinks:
  log:
    type: file
    path: results/log.csv
    keep: 30
  relays:
    type: gpio
    fields:
      # This relay board switches on at the low level. A fan may safely start again by itself.
      fan: {pin: GPIO22, invert: true, restore: always}
