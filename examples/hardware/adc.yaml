# Two common converters: an MCP3008 on SPI, and an ADS1115 on I2C.
sources:
  mcp3008:
    type: spi
    port: /dev/spidev0.0
    fields:
      # A start bit, then 0x80 plus 16 times the channel. The last ten bits
      # of the answer are the result, in steps of 3.3 V / 1024.
      volts0: {send: [0x01, 0x80], at: 1, bits: 0-9, scale: 0.00322265625}
      volts1: {send: [0x01, 0x90], at: 1, bits: 0-9, scale: 0.00322265625}
  ads1115:
    type: i2c
    bus: 1
    address: 0x49
    fields:
      # Register 1 starts one conversion of input 0, in steps of 125 µV, which takes 8 ms.
      # Across 100 Ω, a transmitter of 4 to 20 mA for 0 to 16 bar gives 3,200 to 16,000 steps.
      pressure: {write: [0x01, 0xC3, 0x83], wait: 10ms, register: 0x00, type: int16, scale: 0.00125, offset: -4}

pipelines:
  readings:
    from: [mcp3008, ads1115]
    to: log

sinks:
  log:
    type: file
    path: results/log.jsonl
