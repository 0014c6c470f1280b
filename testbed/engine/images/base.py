"""The Debian image under the lab's: pulled where a registry is in reach, bootstrapped where not."""

import hashlib
import json
import os
import re
import shutil
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.console import say
from pqtls.testbed.engine import install
from pqtls.testbed.engine.cache import cache_dir
from pqtls.testbed.engine.command import PODMAN, engine_command
from pqtls.testbed.engine.images import logged
from pqtls.testbed.engine.images.arch import EMULATED_CPUS, ensure_emulation, ensure_runs
from pqtls.testbed.engine.node import HOST

SUITE = "trixie"
OFFICIAL = f"debian:{SUITE}-slim"
BOOTSTRAPPED = f"pqtls-base:{SUITE}"
# Pulling the plain name for another platform would replace the native image of that name.
NAMESPACES = {"amd64": "amd64", "arm64": "arm64v8"}
KEYRINGS = Path("/usr/share/keyrings")
# As in the official image, packages bring no manuals or translations, and apt keeps no downloads.
# The settings stay in the image, so every later install is quicker and its layer smaller. The paths
# are set in a hook, because given as --dpkgopt they make mmdebstrap filter every archive in Python.
SLIM = (
    "--dpkgopt=force-unsafe-io",
    '--aptopt=Acquire::Languages "none"',
    '--aptopt=DPkg::Post-Invoke { "rm -f /var/cache/apt/archives/*.deb /var/cache/apt/*.bin"; }',
    '--customize-hook=cd "$1" && find usr/share/doc usr/share/info usr/share/locale usr/share/man '
    "-type f ! -name copyright -delete && { printf 'path-exclude=/usr/share/%s/*\\n' doc info "
    "locale man; echo 'path-include=/usr/share/doc/*/copyright'; } > etc/dpkg/dpkg.cfg.d/slim",
)


def find_base(official: str = OFFICIAL, bootstrapped: str = BOOTSTRAPPED) -> str | None:
    # A base that was bootstrapped once stays in use, so that all the images share it.
    names = (bootstrapped, official)
    return next((n for n in names if HOST.run("docker", "images", "--quiet", n).strip()), None)


def ensure_base(
    official: str = OFFICIAL, bootstrapped: str = BOOTSTRAPPED, foreign_arch: str | None = None
) -> str:
    """The name of a Debian 13 image that the daemon holds."""
    if name := find_base(official, bootstrapped):
        return name
    log = cache_dir() / "base.log"
    platform = (f"--platform=linux/{foreign_arch}",) if foreign_arch else ()
    pull = ("docker", "pull", *platform, _in_full(official) if foreign_arch else official)
    if logged.succeeds(pull, log, f"Pulling {official}"):
        return official
    say(f"Cannot pull {official}:\n{logged.tail(log)}")
    bootstrap(bootstrapped, official, foreign_arch)
    return bootstrapped


def _in_full(official: str) -> str:
    """Podman knows the registry of `debian`, but not that of another architecture's name for it."""
    if engine_command() != PODMAN:
        return official
    listed = HOST.run("docker", "images", "--format={{.Repository}}", OFFICIAL).decode()
    found = re.search(r"(\S+/)library/debian", listed)
    return f"{found[1]}{official}" if found else official


def ensure_foreign_base(arch: str) -> str:
    """The same for another architecture than the engine's, which the engine can then run."""
    name = ensure_base(f"{NAMESPACES[arch]}/{OFFICIAL}", f"{BOOTSTRAPPED}-{arch}", arch)
    ensure_runs(name, arch)
    return name


def bootstrap(name: str, official: str, foreign_arch: str | None) -> None:
    """Make a minimal Debian from its packages, and import it under this name."""
    _ensure_mmdebstrap()
    mmdebstrap: install.Command = ("mmdebstrap", "--variant=minbase", *SLIM)
    if foreign_arch:
        ensure_emulation(foreign_arch)
        # Its own check of the emulation needs one more package.
        options = (f"--architectures={foreign_arch}", "--skip=check/qemu")
        mmdebstrap = ("env", f"QEMU_CPU={EMULATED_CPUS[foreign_arch]}", *mmdebstrap, *options)
    say(f"Making {name} from Debian's packages instead.")
    log = cache_dir() / "base.log"
    with tempfile.TemporaryDirectory(prefix="pqtls-base-") as folder:
        archive = Path(folder) / "base.tar"
        command = (*mmdebstrap, SUITE, str(archive))
        if not logged.succeeds(command, log, "Bootstrapping Debian"):
            if os.geteuid() == 0 or not _lacked_privilege(log.read_text(errors="replace")):
                raise PqtlsError(
                    f"mmdebstrap failed:\n{logged.tail(log)}\nThe full log is {log}. Check the "
                    f"network and http_proxy, or bring {official} here with `docker load`."
                )
            install.run_as_root("mmdebstrap cannot work without root here.", [command])
        if foreign_arch:
            import_as(archive, name, foreign_arch)
        else:
            HOST.run("docker", "import", str(archive), name)


def import_as(archive: Path, name: str, arch: str) -> None:
    """`docker import --platform`, which before Docker 23 records the engine's own architecture."""
    with archive.open("rb") as layer:
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
    created = datetime.now(UTC).isoformat()
    # The layout of `docker save`.
    documents = {
        "manifest.json": [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}],
        "config.json": {
            "architecture": arch,
            "os": "linux",
            "created": created,
            "config": {},
            "history": [{"created": created}],
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        },
    }
    saved = archive.with_name("image.tar")
    with tarfile.open(saved, "w") as tar:
        tar.add(archive, "layer.tar")
        for member, document in documents.items():
            (path := archive.with_name(member)).write_text(json.dumps(document))
            tar.add(path, member)
    HOST.run("docker", "load", "--input", str(saved))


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
