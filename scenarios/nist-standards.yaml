# yaml-language-server: $schema=scenario.schema.json
description: ML-KEM and ML-DSA at every level, against classical and hybrid baselines.
kems:
  - x25519
  - secp256r1
  - X25519MLKEM768
  - SecP256r1MLKEM768
  - SecP384r1MLKEM1024
  - status: standard
sigs:
  - ecdsap256
  - rsa2048
  - p256_mldsa44
  - status: standard
  # SLH-DSA cannot run in TLS here. This set has the sizes of SLH-DSA-SHA2-128f.
  - sphincssha2128fsimple
n: 100
