# yaml-language-server: $schema=scenario.schema.json
description: How loss stretches the tail of small and large handshakes.
pairs:
  - {kem: x25519, sig: ecdsap256}
  - {kem: X25519MLKEM768, sig: [ecdsap256, mldsa65, falcon512, sphincssha2128fsimple]}
links: rtt=50ms
sweep:
  loss: [0%, 0.5%, 1%, 3%, 5%, 10%]
n: 500
