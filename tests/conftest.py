import pytest
from hypothesis import settings

from tests.hosts import Embedded, home_at

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

#: Every test meets in a folder whose name has spaces, accents and an apostrophe.
AWKWARD = "Zoë Müller's"


@pytest.fixture
def home(tmp_path, monkeypatch):
    made = home_at(tmp_path / AWKWARD)
    monkeypatch.setenv("EMULUA_HOME", str(made.root))
    return made


@pytest.fixture
def embedded(home, tmp_path):
    with Embedded(home, tmp_path / "host") as host:
        yield host
