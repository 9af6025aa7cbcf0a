import pytest
from hypothesis import settings

from tests.hosts import WINDOWS, MesenStandIn, Windowless, home_at, required_hosts

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

#: Every test meets in a folder whose name has spaces, accents and an apostrophe.
AWKWARD = "Zoë Müller's"


def pytest_configure():
    required_hosts()  # A misspelt name would require nothing.


@pytest.fixture(scope="session", autouse=WINDOWS)
def mesen_to_launch(tmp_path_factory):
    """Windows has no embedded mGBA, so Game Boy games launch in Mesen's stand-in."""
    folder = tmp_path_factory.mktemp("mesen")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMULUA_MESEN", str(MesenStandIn(home_at(folder / "home"), folder).install()))
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    made = home_at(tmp_path / AWKWARD)
    monkeypatch.setenv("EMULUA_HOME", str(made.root))
    return made


@pytest.fixture
def embedded(home, tmp_path):
    with Windowless(home, tmp_path / "host") as host:
        yield host
