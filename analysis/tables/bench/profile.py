"""Reads a CPU profile of gperftools, and groups liboqs's functions by their job.

The file is a row of 64-bit words and then the text of /proc/self/maps: gperftools' page
"CPU Profiler Binary Data File Format".
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

HEADER_WORDS = 5
OTHER = "other"
_MAPPING = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) ..x. ([0-9a-f]+) \S+ \d+ +(\S+)", re.MULTILINE)
# What stands before a function's own name: its source, its algorithm and its implementation.
_NAMESPACE = re.compile(
    r"^(PQCLEAN_[A-Z0-9]+_[A-Z0-9]+|PQCP_MLKEM_NATIVE_MLKEM\d+_(C|X86_64|AARCH64)"
    r"|pqcrystals_\w+?_(ref|avx2)|OQS_KEM_bike_l\d|pqmayo_MAYO_\d_[a-z0-9]+|pqov_\w+?_(ref|avx2|neon)"
    r"|oqs_kem_frodokem_\d+_(aes|shake))_+"
)
# The first that matches a name, less its namespace.
_PARTS = {
    "hashing": r"keccak|sha(2|3|512|ke)|fips202|thash|hash(?!_to_point)|prf|mgf1|wots|fors|merkle",
    "AES": r"aes",
    "memory": r"^oqs_mem|alloc|^free$|cleanse|zeroize|^mem(cpy|set|move)",
    "packing": r"pack|(to|from)_?(bytes|msg)|compress|_(en|de)code$|^(en|de)code_|^(load|store)",
    "NTT": r"ntt|basemul|pointwise|mulcache",
    "FFT": r"^(?!ffsampling).*fft|butterfl|radix_conv",
    "sampling": r"rej_|sampl|uniform|cbd|noise|gauss|challenge|hash_to_point|random|prng|berexp"
    r"|gen_matrix|matrix_expand|expand_mat|fixed_weight|gen_e\b|generate_|rand_|set_bits",
    "coding": r"reed_|code_|decod|encod|syndrome|synd\b|^bm$|benes|controlbits|cbrecursion|layer"
    r"|find_err|bit_sliced|bit_slice|rotate_right|^dup",
    "arithmetic": r"mul|karatsuba|karatzuba|poly|gf|vec|mat|reduce|mont|fpr_|zint_|modp_|mq_|sqr"
    r"|inv|decompose|hint|power2round|transpose|pk_gen|sort|echelon|recip|ldl|ntru|complete_private",
}


class Symbols:
    """`listing` has a line for each function of liboqs: its hexadecimal address, and its name."""

    def __init__(self, listing: str) -> None:
        rows = sorted((int(line[:16], 16), line[17:]) for line in listing.splitlines())
        self._addresses = [address for address, _ in rows]
        self._names = [name for _, name in rows]

    def at(self, address: int) -> str | None:
        place = bisect_right(self._addresses, address)
        # The compiler's copies of a function end in `.constprop.0` and the like.
        return self._names[place - 1].partition(".")[0] if place else None


def _stacks(words: Sequence[int]) -> Iterator[tuple[int, Sequence[int]]]:
    """Each with its count; the innermost call comes first. The trailer has the count 0."""
    place = HEADER_WORDS
    while count := words[place]:
        end = place + 2 + words[place + 1]
        yield count, words[place + 2 : end]
        place = end


def count_functions(profile: bytes, symbols: Symbols) -> dict[str, int]:
    """Other libraries have no names, so their time goes to the function of liboqs that called."""
    words = memoryview(profile[: len(profile) // 8 * 8]).cast("Q")
    mappings = [
        (int(start, 16), int(end, 16), int(offset, 16), PurePosixPath(path).name.partition(".")[0])
        for start, end, offset, path in _MAPPING.findall(profile.decode("latin-1"))
    ]

    def locate(address: int) -> tuple[str, str | None]:
        for start, end, offset, library in mappings:
            if start <= address < end:
                named = library == "liboqs"
                return library, symbols.at(address - start + offset) if named else None
        return "unknown", None

    counts: Counter[str] = Counter()
    for count, stack in _stacks(words):
        # All but the first address are those after a call.
        frames = [locate(address - (depth > 0)) for depth, address in enumerate(stack)]
        (library, own), caller = frames[0], next((name for _, name in frames if name), None)
        counts[own or (f"{caller} ({library})" if caller else f"({library})")] += count
    return dict(counts.most_common())


def part_of(function: str) -> str:
    name = _NAMESPACE.sub("", function.partition(" ")[0]).lower()
    return next((part for part, pattern in _PARTS.items() if re.search(pattern, name)), OTHER)
