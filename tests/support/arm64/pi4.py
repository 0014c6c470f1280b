"""An emulator whose CPU, like a Raspberry Pi 4's, has no cryptographic instructions.

Every arm64 CPU of QEMU has them, and no option takes them away. QEMU derives from one register
both the features that it announces and the instructions that it accepts, so a copy of it with that
register's value changed is such a CPU. A test shows that the change has taken.
"""

import struct
from pathlib import Path

# ID_AA64ISAR0_EL1 of a Cortex-A72 with and without the Cryptography Extension (Arm's Technical
# Reference Manual): CRC32, SHA2, SHA1 and AES with PMULL, or CRC32 alone.
WITH_CRYPTO = struct.pack("<I", 0x00011120)
WITHOUT_CRYPTO = struct.pack("<I", 0x00010000)


def without_crypto(qemu: Path) -> bytes:
    # This also hits a few entries of unrelated tables, such as GLib's for Unicode.
    return qemu.read_bytes().replace(WITH_CRYPTO, WITHOUT_CRYPTO)
