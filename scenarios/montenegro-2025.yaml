# yaml-language-server: $schema=scenario.schema.json
# The paper's figures: published/montenegro-quic-latency.csv
description: >-
  TLS over TCP against QUIC on two links, from Montenegro, Rios and Bonilla, Computer Networks
  275:111957.
kems: [x25519, mlkem512]
sig: ed25519
transports: [tcp, quic]
links:
  - rtt=20ms
  - rtt=40ms
n: 500
