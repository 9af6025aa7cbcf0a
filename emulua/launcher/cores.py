"""Finds the libretro core for a ROM, and runs it. emulua ships none."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from emulua.errors import EmuluaError
from emulua.hosts import retroarch_files, systems
from emulua.launcher.descriptor import SIDE_PROCESS, Descriptor, Launch, require_no_window
from emulua.paths import Home

_LIBRARY = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
_PACKAGES = {
    "NES": "libretro-nestopia",
    "SNES": "libretro-bsnes-mercury-performance",
    "GB": "libretro-gambatte",
    "GBA": "libretro-mgba",
}
_SYSTEM_FOLDERS = (
    f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/libretro",
    "/usr/lib/libretro",
    "/usr/lib64/libretro",
    "/usr/local/lib/libretro",
)
_PROBE = "import sys, pathlib, emulua.hosts.libretro.core as c; print(*c.Core(pathlib.Path(sys.argv[1])).suffixes)"


def _list_file(home: Home) -> Path:
    """Each line has a core's suffixes, a tab and its path; the last one named comes first."""
    return home.root / "cores.txt"


def named_cores(home: Home) -> list[tuple[list[str], Path]]:
    lines = _list_file(home).read_text("utf-8").splitlines() if _list_file(home).exists() else []
    return [(suffixes.split(), Path(path)) for suffixes, _, path in (line.partition("\t") for line in lines)]


def remember(home: Home, core: Path) -> list[str]:
    """Gives the suffixes of the ROMs that it runs. It is asked in a process of its own, as a core may crash."""
    core = core.absolute()
    try:
        asked = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE, core], capture_output=True, encoding="utf-8", timeout=30, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise EmuluaError(f"{core.name} hangs when it is opened") from error
    if asked.returncode:
        said = asked.stderr.strip().rpartition("EmuluaError: ")[2]
        raise EmuluaError(said or f"{core.name} crashes when it is opened")
    suffixes = asked.stdout.splitlines()[-1].split()
    entries = [(suffixes, core), *(entry for entry in named_cores(home) if entry[1] != core)]
    _list_file(home).write_text("".join(f"{' '.join(own)}\t{path}\n" for own, path in entries), "utf-8")
    return suffixes


def retroarchs_folders(setting: str, usual: str) -> list[Path]:
    """Those that exist, of each RetroArch that is installed."""
    found = []
    for home in retroarch_files.homes(os.environ):
        named = retroarch_files.read_settings(retroarch_files.config_in(home)).get(setting, "")
        found += [retroarch_files.expand(named, os.environ, home) or home / usual, home / usual]
    return [folder for folder in dict.fromkeys(found) if folder.is_dir()]


def persons_save(rom: Path) -> Path | None:
    """The newest that RetroArch or another emulator has of this game."""
    name = f"{rom.stem}.srm"
    saves = retroarchs_folders("savefile_directory", "saves")
    files = [rom.with_name(name), rom.with_suffix(".sav")]
    files += [folder / name for top in saves for folder in (top, *top.iterdir())]
    return max(filter(os.path.isfile, files), key=os.path.getmtime, default=None)


def _installed() -> dict[str, Path]:
    only = os.environ.get("EMULUA_CORES")
    folders = [*map(Path, _SYSTEM_FOLDERS), *retroarchs_folders("libretro_directory", "cores")]
    folders = list(map(Path, only.split(os.pathsep))) if only else folders
    return {
        systems.core_name(core): core for folder in folders for core in sorted(folder.glob(f"*_libretro{_LIBRARY}"))
    }


def find(home: Home, rom: Path) -> Path | None:
    """One that was named; else the best that is known for the system; else any whose info file has the suffix."""
    suffix, installed = rom.suffix.lower(), _installed()
    named = [core for suffixes, core in named_cores(home) if suffix in suffixes and core.is_file()]
    known = [installed[name] for name in systems.find(rom).cores.split() if name in installed]
    if named or known:
        return (named or known)[0]
    for folder in (Path("/usr/share/libretro/info"), *retroarchs_folders("libretro_info_path", "info")):
        for name, core in installed.items():
            info = retroarch_files.read_settings(folder / f"{name}_libretro.info")
            if suffix[1:] in info.get("supported_extensions", "").split("|") and suffix:
                return core
    return None


def require(home: Home, rom: Path) -> Path:
    if core := find(home, rom):
        return core
    system = systems.find(rom)
    ways = [
        f"install one with RetroArch's Online Updater{system.cores and ', such as '}{system.cores.partition(' ')[0]}"
    ]
    if system.id in _PACKAGES and sys.platform == "linux":
        ways.append(f"on Debian or Ubuntu: sudo apt-get install {_PACKAGES[system.id]}")
    raise EmuluaError(
        f"no libretro core for {rom.suffix or rom.name} files was found; {'; or, '.join(ways)}; or name one: "
        "emulua setup --core PATH"
    )


def _check(home: Home, rom: Path, window: bool) -> None:
    require_no_window("a libretro core", window)
    require(home, rom)


def _command(launch: Launch) -> list[str]:
    home = launch.home
    bios = next(iter(retroarchs_folders("system_directory", "system")), home.root / "system")
    own_saves = launch.folder if launch.private else home.launched_saves / "libretro"
    own_saves.mkdir(exist_ok=True)
    save = launch.start_from_save("libretro", persons_save(launch.source), launch.folder / "start.save")
    return [
        *SIDE_PROCESS,
        "libretro",
        *map(str, (require(home, Path(launch.name)), launch.rom, bios, own_saves)),
        *save,
    ]


DESCRIPTOR = Descriptor("libretro", _check, _command, grace=3, throwaway_grace=0)
