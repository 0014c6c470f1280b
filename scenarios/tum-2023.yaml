# yaml-language-server: $schema=scenario.schema.json
# The paper's figures: published/tum-2023-latency.csv
description: >-
  Fifteen pairs from Sosnowski et al., "The Performance of Post-Quantum TLS 1.3", CoNEXT 2023.
pairs:
  - kem: x25519
    sigs:
      - rsa2048
      - falcon512
      - falcon1024
      - dilithium2
      - dilithium3
      - dilithium5
      - sphincssha2128fsimple
      - sphincssha2192fsimple
      - sphincssha2256fsimple
  - kems: [kyber512, kyber768, kyber1024, bikel3, hqc192, hqc256]
    sig: rsa2048
links:
  - none
  - rate_down=1mbit  # The paper's times show the server-to-client rate only.
  - rtt=1000ms
n: 15
