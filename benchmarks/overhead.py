"""The whole command's time against the time that its handshakes took."""

from benchmarks.support.timed_run import timed_run, verdict

KEMS = (
    "x25519,mlkem512,mlkem768,mlkem1024,x25519mlkem768,"
    "kyber768,frodo640aes,frodo976aes,bikel1,bikel3"
)
SIGS = (
    "ecdsap256,rsa2048,mldsa44,mldsa65,mldsa87,"
    "falcon512,falcon1024,mayo1,mayo3,sphincssha2128fsimple"
)


def main() -> bool:
    timed_run("--kem", "x25519", "--sig", SIGS, "-n", "1")  # Fills the certificate cache.
    run = timed_run("--kem", KEMS, "--sig", SIGS, "-n", "100")
    count, inside_s = len(run.measured), run.measured["first_byte_ms"].sum() / 1e3
    ratio = run.seconds / inside_s
    print(
        f"  {count:,} handshakes: {run.seconds / count * 1e3:.2f} ms each in all, "
        f"of which {(run.seconds - inside_s) / count * 1e3:.2f} ms is overhead"
    )
    figure = f"{run.seconds:.1f} s / {inside_s:.1f} s = {ratio:.2f}"
    return verdict(
        "command / summed first_byte_ms", figure, count == 10_000 and ratio <= 1.4, "at most 1.4"
    )
