# yaml-language-server: $schema=scenario.schema.json
description: Classical, hybrid and post-quantum handshakes side by side, in a few seconds.
kems: [x25519, X25519MLKEM768, mlkem768]
sigs: [ecdsap256, mldsa65]
n: 30
