import pytest

from tests.support.dashboard.browsing import chromium

browser = pytest.fixture(chromium, scope="module", name="browser")
