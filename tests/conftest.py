import pytest
from hypothesis import settings

from tests.hosts import Embedded, home_at, required_hosts

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

#: Every test meets in a folder whose name has spaces, accents and an apostrophe.
AWKWARD = "Zoë Müller's"


def pytest_configure():
    required_hosts()  # A misspelt name would require nothing.


@pytest.fixture
def home(tmp_path, monkeypatch):
    made = home_at(tmp_path / AWKWARD)
    monkeypatch.setenv("EMULUA_HOME", str(made.root))
    return made


@pytest.fixture
def embedded(home, tmp_path):
    with Embedded(home, tmp_path / "host") as host:
        yield host
