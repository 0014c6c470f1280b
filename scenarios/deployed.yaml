# yaml-language-server: $schema=scenario.schema.json
description: Handshakes as they are deployed, and how much of their cost is left in a transfer.
pairs:
  - {kem: x25519, sig: ecdsap256}
  - {kem: X25519MLKEM768, sigs: [ecdsap256, mldsa44]}
chain: web
# OpenSSL cannot compress the ML-DSA chain: those two cells give an estimate.
modes: [full, mutual, resumed, early-data, hello-retry, compressed]
responses: [none, 100kB]
link: rtt=50ms
n: 20
