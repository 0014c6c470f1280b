"""The peak memory of `inspect` with a large key log, against that with the capture's own."""

import gzip
import os
import subprocess
import tempfile
import time
from pathlib import Path
from random import Random

from benchmarks.support.timed_run import COMMAND, verdict
from pqtls.analysis.errors import PqtlsError

CAPTURE = Path(__file__).parent.parent / "tests/fixtures/reference/captures/mlkem768-mldsa87.pcap"
LINE = b"SERVER_HANDSHAKE_TRAFFIC_SECRET %064x %096x\n"


def _inspect(keylog: Path) -> tuple[float, float]:
    """Megabytes and seconds."""
    start = time.monotonic()
    command = [COMMAND, "inspect", str(CAPTURE), "--keylog", str(keylog)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise PqtlsError(f"pqtls inspect failed with {keylog.name}.")
    return usage.ru_maxrss * 1024 / 1e6, time.monotonic() - start


def main() -> bool:
    own, bits, results = CAPTURE.with_suffix(".keylog"), Random(1).getrandbits, []
    least_mb, least_s = _inspect(own)
    with tempfile.TemporaryDirectory() as folder:
        plain, packed = Path(folder, "107 MB"), Path(folder, "500 MB, gzipped to 2")
        with plain.open("wb") as file:
            file.writelines(LINE % (bits(256), bits(384)) for _ in range(552_000))
            file.write(own.read_bytes())
        with gzip.open(packed, "wb") as gzipped:
            gzipped.writelines([LINE % (bits(256), bits(384)) * 10_000] * 258)
            gzipped.write(own.read_bytes())
        for path in (plain, packed):
            peak_mb, seconds = _inspect(path)
            figure = f"{peak_mb:.0f} MB / {least_mb:.0f} MB = {peak_mb / least_mb:.2f}"
            what = f"key log of {path.name} ({seconds:.1f} s, against {least_s:.1f})"
            results.append(verdict(what, figure, peak_mb <= 1.25 * least_mb, "at most 1.25"))
    return all(results)
