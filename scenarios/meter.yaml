# yaml-language-server: $schema=scenario.schema.json
description: A meter on LTE-M, with mutual TLS under a two-level CA. `pqtls budget` gives its month.
pairs:
  - {kem: x25519, sig: ecdsap256}
  - {kem: X25519MLKEM768, sigs: [ecdsap256, mldsa44]}
chain: intermediate
client_chain: intermediate
modes: [mutual, mutual+resumed]
sessions: [tickets, cache]
link: lte-m
deadline: 2s
n: 200
