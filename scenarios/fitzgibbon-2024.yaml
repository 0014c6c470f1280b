# yaml-language-server: $schema=scenario.schema.json
# The paper's figures: published/fitzgibbon-2024-handshake-bytes.csv
description: >-
  The nine cells of Table 3 in Fitzgibbon and Ottaviani, "Constrained Device Performance
  Benchmarking with the Implementation of Post-Quantum Cryptography", Cryptography 8(2):21, 2024.
kems: [kyber768, hqc192, bikel3]
sigs: [dilithium3, falcon1024, sphincssha2128fsimple]
n: 100
