"""The `emulator` fixture, for testing ROMs with pytest."""

import filecmp
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

import emulua

_RUNNING = pytest.StashKey[tuple["emulua.Emulator", pytest.TempPathFactory]]()
_SCREENSHOT_MS = 3000


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--emulua-rom", help="the ROM for the `emulator` fixture, in place of any other")
    parser.addini("emulua_rom", "the ROM for the `emulator` fixture, from the root folder")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "emulua(rom, emulator=None, scratch=False, symbols=True): what the `emulator` fixture launches"
    )


@pytest.fixture
def emulator(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[emulua.Emulator]:
    """A fresh emulator of this test's own, so tests can run in parallel."""
    config, marker = request.config, request.node.get_closest_marker("emulua")
    options = dict(zip(("rom", "emulator"), marker.args, strict=False)) | dict(marker.kwargs) if marker else {}
    own = None
    if options.get("rom"):
        own = request.path.parent / options["rom"]
    elif config.getini("emulua_rom"):
        own = config.rootpath / config.getini("emulua_rom")
    given = config.getoption("--emulua-rom")
    rom = Path(config.invocation_params.dir, given) if given else own
    if not rom:
        pytest.fail("name a ROM: --emulua-rom, the emulua_rom setting, or @pytest.mark.emulua(rom)", pytrace=False)
    try:
        symbols = options.get("symbols", not _is_export(request.path)) and _symbols(rom, own)
        launched = emulua.launch(rom, options.get("emulator"), private=True, symbols=symbols, via="pytest")
    except emulua.EmuluaError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    with launched:
        if options.get("scratch", _is_export(request.path)):
            launched.client.use_scratch()
        request.node.stash[_RUNNING] = launched, tmp_path_factory
        yield launched
        del request.node.stash[_RUNNING]


def _symbols(rom: Path, own: Path | None) -> bool | bytes:
    """A bare copy of the test's own ROM has the symbols of that."""
    from emulua.launcher import symbols

    is_copy = own and own != rom and own.is_file() and rom.is_file() and filecmp.cmp(rom, own, shallow=False)
    return symbols.load(own, own.name).packed if own and is_copy and not symbols.find(rom, rom.name) else True


@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # First, so that it sees what `xfail` has made of the report.
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any]:
    report = (yield).get_result()
    if not (report.failed and _RUNNING in item.stash):
        return
    try:
        told = f"screenshot: {_save_screenshot(item.name, *item.stash[_RUNNING])}"
    except Exception as error:  # Nothing may hide the test's own failure.
        told = f"no screenshot: {error}".splitlines()[0]
    if hasattr(report.longrepr, "addsection"):  # That is shown even with `--show-capture=no`.
        report.longrepr.addsection("emulator", told)
    else:
        report.sections.append(("emulator", told))


def _save_screenshot(test: str, running: emulua.Emulator, folders: pytest.TempPathFactory) -> Path:
    from emulua.link.messages import Request
    from emulua.pictures import readable

    result = running.send(Request("mcp.screenshot()", "the screen of a failed test", _SCREENSHOT_MS, pristine=True))
    if not result.ok:
        raise emulua.SnippetError(result)
    file = folders.mktemp("emulua") / (re.sub(r"\W+", "_", test, flags=re.ASCII)[:60] + ".png")
    file.write_bytes(readable(result.pictures[-1]))
    return file


def _is_export(path: Path) -> bool:
    """The first format of exported tests says so only in its first line."""
    with path.open("rb") as file:
        return file.readline().rstrip().endswith(b", exported by emulua.")
