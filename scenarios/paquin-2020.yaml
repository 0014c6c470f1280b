# yaml-language-server: $schema=scenario.schema.json
# The paper's figures: published/paquin-2020-loss.csv
description: >-
  Loss on a 31.2 ms round trip, from Paquin, Stebila and Tamvada, "Benchmarking Post-Quantum
  Cryptography in TLS", PQCrypto 2020.
kems: [secp256r1, p256_frodo640aes]
sig: ecdsap256
link: rtt=31.2ms
sweep:
  loss: [0%, 3%, 10%]
n: 2000
