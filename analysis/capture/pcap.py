"""The two capture file formats: frames in, frames out (IETF drafts opsawg-pcap and -pcapng)."""

import mmap
import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator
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
                self.data: mmap.mmap | bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise PqtlsError(f"Cannot read the capture {path}: {error.strerror}.") from error
        except ValueError:
            raise PqtlsError(f"The capture {path} is an empty file. Capture again.") from None
        self._magic = self.data[:4]
        self.is_known = self._magic in PCAP_MAGIC or int.from_bytes(self._magic) == SECTION
        pcapng_order = "<" if int.from_bytes(self.data[8:12], "little") == BYTE_ORDER_MARK else ">"
        self._order = PCAP_MAGIC[self._magic][0] if self._magic in PCAP_MAGIC else pcapng_order

    def original_bytes(self, frame_start: int) -> int:
        """A frame's length before the snap length. In both formats it stands just before it."""
        return int(struct.unpack_from(self._order + "I", self.data, frame_start - 4)[0])

    def frames(self) -> Iterator[Frame]:
        if not self.is_known:
            raise PqtlsError(
                f"{self.path} is neither pcap nor pcapng. If it is a capture, convert it with "
                "`editcap -F pcapng`."
            )
        try:
            yield from self._pcap_frames() if self._magic in PCAP_MAGIC else self._pcapng_frames()
        except (struct.error, IndexError):
            raise self.damaged() from None

    def keep_only(self, stretches_ns: Iterable[tuple[float, float]]) -> None:
        """Drops the frames outside these stretches of time, without reading them.

        The search takes for granted what the lab writes: little-endian pcapng, in nanoseconds.
        """
        data = self.data

        def place(time_ns: float, low: int) -> int:
            at = bisect_left(
                range(len(data)), time_ns, low, key=lambda at: _next_frame(data, at)[1]
            )
            return _next_frame(data, at)[0]

        end, _ = _next_frame(data, 0)
        pieces = [data[:end]]
        for from_ns, to_ns in sorted(stretches_ns):
            start = place(from_ns, end)
            end = place(to_ns, start)
            pieces.append(data[start:end])
        self.data = b"".join(pieces)

    def damaged(self) -> PqtlsError:
        return PqtlsError(
            f"The capture {self.path} is cut off or damaged. `editcap` copies out what is whole."
        )

    def _pcap_frames(self) -> Iterator[Frame]:
        data, (order, tick_ns) = self.data, PCAP_MAGIC[self._magic]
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
        data, total, order = self.data, len(self.data), self._order
        two_words = struct.Struct(order + "II").unpack_from
        six_words = struct.Struct(order + "6I").unpack_from
        interfaces: list[tuple[int, int, int]] = []
        at = 0
        while at < total:
            header = six_words(data, at) if at + 24 <= total else (*two_words(data, at), 0, 0, 0, 0)
            kind, length, interface, high, low, size = header  # The last four, of a packet.
            if length < 12 or at + length > total:
                raise self.damaged()
            if kind == PACKET:
                link_type, ticks_per_s, offset_ns = interfaces[interface]
                time_ns = high << 32 | low
                if ticks_per_s != NS_PER_S or offset_ns:
                    time_ns = time_ns * NS_PER_S // ticks_per_s + offset_ns
                if size > length - 32 or time_ns >> 63:
                    raise self.damaged()
                yield time_ns, link_type, at + 28, at + 28 + size
            elif kind == INTERFACE:
                interfaces.append(_interface(data[at + 8 : at + length - 4], order))
            elif kind == SECRETS:
                secrets_type, size = two_words(data, at + 8)
                if secrets_type == TLS_KEY_LOG:
                    self.secrets.append(data[at + 16 : at + 16 + size])
            elif kind == SECTION:
                interfaces = []
            at += length


def _next_frame(data: mmap.mmap | bytes, at: int) -> tuple[int, float]:
    """The place and time of the first packet block from here on. It ends with its own length."""
    while 0 <= (start := data.find(struct.pack("<I", PACKET), at)) <= len(data) - 32:
        at = start + 4
        length, high, low = struct.unpack_from("<I4xII", data, at)
        if length >= 32 and data[start + length - 4 : start + length] == data[at : at + 4]:
            return start, high << 32 | low
    return len(data), float("inf")


def _interface(body: bytes, order: str) -> tuple[int, int, int]:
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
    secrets = _block(SECRETS, struct.pack("<II", TLS_KEY_LOG, len(key_log)), key_log)
    return section + interface + (secrets if key_log else b"")


def packet_block(frame: bytes, time_ns: int = 0, original_bytes: int = 0) -> bytes:
    sizes = len(frame), max(len(frame), original_bytes)
    header = struct.pack("<IIIII", 0, time_ns >> 32, time_ns & 0xFFFFFFFF, *sizes)
    return _block(PACKET, header, frame)


def _block(kind: int, fixed: bytes, data: bytes = b"") -> bytes:
    """`fixed` is a whole number of words."""
    padding = bytes(-len(data) % 4)
    length = (12 + len(fixed) + len(data) + len(padding)).to_bytes(4, "little")
    return b"".join((kind.to_bytes(4, "little"), length, fixed, data, padding, length))
