# A contact counts parts, and a switch watches the guard door. Both close to ground.
sources:
  press:
    type: gpio
    fields:
      parts: {pin: GPIO27, pull: up, invert: true, mode: count, debounce: 5ms}
      door_open: {pin: GPIO17, pull: up}

pipelines:
  output:
    from: press
    steps:
      - delta: {field: parts, as: new_parts}
    to: log

sinks:
  log:
    type: file
    path: results/log.jsonl
