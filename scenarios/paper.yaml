# yaml-language-server: $schema=scenario.schema.json
description: The study behind the manual's example paper, with a group of pairs for each question.
chain: intermediate
n: 100
seed: 1
groups:
  - description: How large is each handshake?
    kems: [x25519, X25519MLKEM768]
    sigs: [ecdsap256, falcon512, mldsa44, mldsa65]
    link: {name: nearby, rtt: 10ms}
  - description: What does distance do?
    pairs: &main
      - {kem: x25519, sig: ecdsap256}
      - {kem: X25519MLKEM768, sigs: [mldsa44, mldsa65]}
    link: rate=10mbit
    sweep: {rtt: [50ms, 100ms, 200ms]}
  - description: What do loss, a client certificate and resumption change?
    pairs: *main
    links:
      - {name: city, rtt: 20ms, rate: 10mbit}
      - {name: lossy, rtt: 20ms, rate: 10mbit, loss: 3%}
    modes: [full, mutual, resumed]
