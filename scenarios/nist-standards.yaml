# yaml-language-server: $schema=scenario.schema.json
description: ML-KEM and ML-DSA at every level, and SLH-DSA, against classical and hybrid baselines.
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
  - {family: mldsa, status: standard}
  # All twelve sets would take hours: the small ones need up to seconds for a signature.
  - slhdsasha2128f
n: 100
