"""The `emulator` fixture, for testing ROMs with pytest."""

from collections.abc import Iterator
from pathlib import Path

import pytest

import emulua


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--emulua-rom", help="the ROM for the `emulator` fixture, in place of any other")
    parser.addini("emulua_rom", "the ROM for the `emulator` fixture, from the root folder")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "emulua(rom, emulator=None, scratch=False): what the `emulator` fixture launches"
    )


@pytest.fixture
def emulator(request: pytest.FixtureRequest) -> Iterator["emulua.Emulator"]:
    """A fresh emulator of this test's own, so tests can run in parallel."""
    config, marker = request.config, request.node.get_closest_marker("emulua")
    options = dict(zip(("rom", "emulator"), marker.args, strict=False)) | dict(marker.kwargs) if marker else {}
    if given := config.getoption("--emulua-rom"):
        rom = Path(config.invocation_params.dir, given)
    elif options.get("rom"):
        rom = request.path.parent / options["rom"]
    elif config.getini("emulua_rom"):
        rom = config.rootpath / config.getini("emulua_rom")
    else:
        pytest.fail("name a ROM: --emulua-rom, the emulua_rom setting, or @pytest.mark.emulua(rom)", pytrace=False)
    try:
        launched = emulua.launch(rom, options.get("emulator"), private=True, via="pytest")
    except emulua.EmuluaError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    with launched:
        if options.get("scratch", _is_export(request.path)):
            launched.client.use_scratch()
        yield launched


def _is_export(path: Path) -> bool:
    """The first format of exported tests says so only in its first line."""
    with path.open("rb") as file:
        return file.readline().rstrip().endswith(b", exported by emulua.")
