import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent

# pytest loads readline, which exports a width of 80 behind the back of `os.environ`.
os.environ["COLUMNS"] = ""
del os.environ["COLUMNS"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# These take root, another image than the lab's, or minutes to set up.
SLOW_FIXTURES = {
    *("bench_image", "compiler_image", "checks_image", "microcontroller_image", "arm64_image"),
    *("stack_images", "two_hosts"),
}
# These start first, as do the files with two hosts, so that none is left running alone at the end.
LONGEST = ("test_default_bench", "test_netem_end_to_end", "test_other_engines")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """pyproject.toml explains the marks. A file that uses Docker is `alone` unless `untimed`."""
    with_docker = {item.path for item in items if {"image", *SLOW_FIXTURES} & {*item.fixturenames}}
    with_hosts = {item.path for item in items if "two_hosts" in item.fixturenames}
    for item in items:
        if item.path in with_docker and not item.get_closest_marker("untimed"):
            item.add_marker("alone")
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker("slow")
        # One worker gets a whole file, and all that share the two hosts.
        group = "two_hosts" if item.path in with_hosts else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: item.path not in with_hosts and item.path.stem not in LONGEST)


def cannot_run(reason):
    """Skip on a developer's machine; in CI, a test that cannot run fails."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def reference():
    """Captures and certificates made with upstream oqs-provider."""
    return ROOT / "tests/fixtures/reference"


@pytest.fixture(scope="session")
def image():
    """The tag of the lab's image, built if its sources have changed."""
    from pqtls.testbed.engine.images.image import ensure_image

    return ensure_image().tag


@pytest.fixture(scope="session")
def bench_image():
    from pqtls.testbed.engine.images.image import ensure_image

    return ensure_image("bench").tag


@pytest.fixture(scope="session")
def compiler_image():
    from pqtls.testbed.engine.images.image import ensure_image

    return ensure_image("compiler").tag


@pytest.fixture(scope="session")
def microcontroller_image():
    from pqtls.testbed.engine.images.image import ensure_image

    return ensure_image("microcontroller").tag


@pytest.fixture(scope="session")
def stack_images(image):
    from pqtls.testbed.engine.images.image import ensure_image

    return {name: ensure_image(name).tag for name in ("go", "rustls", "chromium")}


@pytest.fixture(scope="session")
def checks_image():
    """The tag of the image with liboqs, the compiler, the sanitizers and the C linters."""
    from pqtls.testbed.engine.images.image import ensure_image

    return ensure_image("checks").tag


@pytest.fixture(scope="session")
def arm64_image():
    """The tag of the arm64 image, which this machine's kernel can then run."""
    from pqtls.testbed.engine.images.arch import ensure_runs
    from pqtls.testbed.engine.images.image import ensure_image

    tag = ensure_image(arch="arm64").tag
    ensure_runs(tag, "arm64")
    return tag


@pytest.fixture(scope="session")
def two_hosts():
    """A client and a server, each with its own sshd and Docker engine. See hosts/rig.py."""
    from tests.support.hosts import rig

    if reason := rig.obstacle():
        cannot_run(reason)
    with rig.two_hosts() as started:
        yield started
