"""The two capture file formats: frames in, frames out (IETF drafts opsawg-pcap and -pcapng)."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

from pqtls.analysis.errors import PqtlsError

SECTION, INTERFACE, PACKET, SECRETS = 0x0A0D0D0A, 1, 6, 10
BYTE_ORDER_MARK = 0x1A2B3C4D
TLS_KEY_LOG = 0x544C534B
TIME_RESOLUTION, TIME_OFFSET = 9, 14
NS_PER_S = 10**9
PCAP_MAGIC = {
    b"\xd4\xc3\xb2\xa1": ("<", 1000),
    b"\xa1\xb2\xc3\xd4": (">", 1000),
    b"\x4d\x3c\xb2\xa1": ("<", 1),
    b"\xa1\xb2\x3c\x4d": (">", 1),
}

# Epoch time in nanoseconds, link type, and where the frame starts and ends in `Capture.data`.
Frame = tuple[int, int, int, int]


class Capture:
    """A capture file. `secrets` holds its embedded key logs once `frames` has run to its end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.secrets: list[bytes] = []
        try:
            with path.open("rb") as file:
                self.data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except OSError as error:
            raise PqtlsError(f"Cannot read the capture {path}: {error.strerror}.") from error
        except ValueError:
            raise PqtlsError(f"The capture {path} is an empty file. Capture again.") from None

    def is_known(self) -> bool:
        """Whether it is pcap or pcapng."""
        magic = bytes(self.data[:4])
        return magic in PCAP_MAGIC or int.from_bytes(magic) == SECTION

    def original_bytes(self, frame_start: int) -> int:
        """A frame's length before the snap length. In both formats it stands just before it."""
        if (magic := bytes(self.data[:4])) in PCAP_MAGIC:
            order = PCAP_MAGIC[magic][0]
        else:
            order = "<" if struct.unpack_from("<I", self.data, 8)[0] == BYTE_ORDER_MARK else ">"
        return int(struct.unpack_from(order + "I", self.data, frame_start - 4)[0])

    def frames(self) -> Iterator[Frame]:
        magic = bytes(self.data[:4])
        try:
            if magic in PCAP_MAGIC:
                yield from self._pcap_frames(*PCAP_MAGIC[magic])
            elif int.from_bytes(magic) == SECTION:
                yield from self._pcapng_frames()
            else:
                raise PqtlsError(
                    f"{self.path} is neither pcap nor pcapng. If it is a capture, convert it with "
                    "`editcap -F pcapng`."
                )
        except (struct.error, IndexError):
            raise self.damaged() from None

    def damaged(self) -> PqtlsError:
        return PqtlsError(
            f"The capture {self.path} is cut off or damaged. `editcap` copies out what is whole."
        )

    def _pcap_frames(self, order: str, tick_ns: int) -> Iterator[Frame]:
        data = self.data
        link_type = struct.unpack_from(order + "I", data, 20)[0] & 0xFFFF
        header = struct.Struct(order + "III").unpack_from
        at = 24
        while at < len(data):
            seconds, ticks, size = header(data, at)
            at += 16 + size
            if at > len(data):
                raise self.damaged()
            yield seconds * NS_PER_S + ticks * tick_ns, link_type, at - size, at

    def _pcapng_frames(self) -> Iterator[Frame]:
        data, total = self.data, len(self.data)
        order = "<" if struct.unpack_from("<I", data, 8)[0] == BYTE_ORDER_MARK else ">"
        two_words = struct.Struct(order + "II").unpack_from
        packet_header = struct.Struct(order + "IIII").unpack_from
        interfaces: list[tuple[int, int, int]] = []
        at = 0
        while at < total:
            kind, length = two_words(data, at)
            if length < 12 or at + length > total:
                raise self.damaged()
            if kind == PACKET:
                interface, high, low, size = packet_header(data, at + 8)
                if size > length - 32:
                    raise self.damaged()
                link_type, ticks_per_s, offset_ns = interfaces[interface]
                time_ns = high << 32 | low
                if ticks_per_s != NS_PER_S:
                    time_ns = time_ns * NS_PER_S // ticks_per_s
                yield time_ns + offset_ns, link_type, at + 28, at + 28 + size
            elif kind == INTERFACE:
                interfaces.append(_interface(data[at + 8 : at + length - 4], order))
            elif kind == SECRETS:
                secrets_type, size = two_words(data, at + 8)
                if secrets_type == TLS_KEY_LOG:
                    self.secrets.append(bytes(data[at + 16 : at + 16 + size]))
            elif kind == SECTION:
                interfaces = []
            at += length


def _interface(body: memoryview, order: str) -> tuple[int, int, int]:
    """The link type, the ticks in a second and the clock's offset in nanoseconds."""
    ticks_per_s, offset_s = 10**6, 0
    at = 8
    while at < len(body):
        code, size = struct.unpack_from(order + "HH", body, at)
        if code == TIME_RESOLUTION:
            ticks_per_s = (2 if body[at + 4] & 0x80 else 10) ** (body[at + 4] & 0x7F)
        elif code == TIME_OFFSET:
            (offset_s,) = struct.unpack_from(order + "q", body, at + 4)
        at += 4 + size + -size % 4
    return struct.unpack_from(order + "H", body)[0], ticks_per_s, offset_s * NS_PER_S


def file_header(link_type: int, key_log: bytes) -> bytes:
    """The start of a pcapng file with nanosecond times and embedded secrets."""
    section = _block(SECTION, struct.pack("<IHHq", BYTE_ORDER_MARK, 1, 0, -1))
    options = struct.pack("<HHB3xI", TIME_RESOLUTION, 1, 9, 0)
    interface = _block(INTERFACE, struct.pack("<HHI", link_type, 0, 0) + options)
    secrets = _block(SECRETS, struct.pack("<II", TLS_KEY_LOG, len(key_log)) + key_log)
    return section + interface + (secrets if key_log else b"")


def packet_block(frame: bytes, time_ns: int = 0, original_bytes: int = 0) -> bytes:
    sizes = len(frame), max(len(frame), original_bytes)
    header = struct.pack("<IIIII", 0, time_ns >> 32, time_ns & 0xFFFFFFFF, *sizes)
    return _block(PACKET, header + frame)


def _block(kind: int, body: bytes) -> bytes:
    padding = bytes(-len(body) % 4)
    length = struct.pack("<I", 12 + len(body) + len(padding))
    return b"".join((struct.pack("<I", kind), length, body, padding, length))
