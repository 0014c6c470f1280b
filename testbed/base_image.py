"""The Debian image under the lab's: pulled where a registry is in reach, bootstrapped where not."""

import os
import shutil
import tempfile
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed import install, logged
from pqtls.testbed.console import say
from pqtls.testbed.node import HOST
from pqtls.testbed.paths import cache_dir

SUITE = "trixie"
OFFICIAL = f"debian:{SUITE}-slim"
BOOTSTRAPPED = f"pqtls-base:{SUITE}"
KEYRINGS = Path("/usr/share/keyrings")


def ensure_base(official: str = OFFICIAL, bootstrapped: str = BOOTSTRAPPED) -> str:
    """The name of a Debian 13 image that the daemon holds."""
    # A base that was bootstrapped once stays in use, or liboqs would be compiled again.
    for name in (bootstrapped, official):
        if HOST.run("docker", "images", "--quiet", name).strip():
            return name
    log = cache_dir() / "base.log"
    with logged.started(("docker", "pull", official), log) as pull:
        if logged.follow(pull, log, f"Pulling {official}"):
            return official
    say(f"Cannot pull {official}:\n{logged.tail(log)}")
    bootstrap(bootstrapped)
    return bootstrapped


def bootstrap(name: str) -> None:
    """Make a minimal Debian from its packages, and import it under this name."""
    _ensure_mmdebstrap()
    say(f"Making {name} from Debian's packages instead.")
    log = cache_dir() / "base.log"
    with tempfile.TemporaryDirectory(prefix="pqtls-base-") as folder:
        archive = str(Path(folder) / "base.tar")
        command = ("mmdebstrap", "--variant=minbase", SUITE, archive)
        if not _runs(command, log):
            if os.geteuid() == 0 or not _lacked_privilege(log.read_text(errors="replace")):
                raise PqtlsError(
                    f"mmdebstrap failed:\n{logged.tail(log)}\nThe full log is {log}. Check the "
                    f"network and http_proxy, or bring {OFFICIAL} here with `docker load`."
                )
            install.run_as_root("mmdebstrap cannot work without root here.", [command])
        HOST.run("docker", "import", archive, name)


def _runs(command: install.Command, log: Path) -> bool:
    with logged.started(command, log) as process:
        return logged.follow(process, log, "Bootstrapping Debian")


def _lacked_privilege(log: str) -> bool:
    signs = ("unable to pick chroot mode", "unshare", "not permitted", "Permission denied")
    return any(sign in line for line in log.splitlines() if line[:2] != "I:" for sign in signs)


def _ensure_mmdebstrap() -> None:
    has_program = shutil.which("mmdebstrap") is not None
    if has_program and _has_keys():
        return
    if install.apt_release() is None:
        if has_program:
            return
        raise PqtlsError(
            f"There is no Debian base image. Give Docker a way to a registry, bring {OFFICIAL} "
            "here with `docker save` and `docker load`, or install mmdebstrap and Debian's keyring."
        )
    # With uidmap, mmdebstrap needs no root: it works in a user namespace.
    packages = ["mmdebstrap", "debian-archive-keyring", *(["uidmap"] if os.geteuid() else [])]
    problem = "Making a base image needs mmdebstrap and Debian's current keys."
    install.run_as_root(problem, install.apt_commands(packages))


def _has_keys() -> bool:
    if any(KEYRINGS.glob(f"debian-archive-{SUITE}-*")):
        return True
    # Ubuntu's package may hold the keys in the one keyring alone.
    try:
        return SUITE.encode() in (KEYRINGS / "debian-archive-keyring.gpg").read_bytes()
    except OSError:
        return False
