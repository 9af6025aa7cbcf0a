"""Starts emulators with the bridge loaded, and stops those that emulua started."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from emulua import install, roms, scratch
from emulua.errors import EmuluaError
from emulua.hosts import DEFAULT_PORTS
from emulua.launcher import bizhawk, cores, embedded, mesen, programs, saves
from emulua.link import origin
from emulua.link.cards import Cards
from emulua.link.messages import PRIVATE, Card
from emulua.logs import tolerate
from emulua.paths import BRIDGES, KINDS, Home

_log = logging.getLogger(__name__)

_SLOW_SECONDS, _START_SECONDS, _STOP_SECONDS = 1, 45, 20
# How long a bridge gets to keep the game's save, and to close its emulator if it can.
_GRACE = {"mgba": 3, "mesen": 1, "bizhawk": 5, "libretro": 3, "retroarch": 15, "pcsx2": 15}
# With none, the process is killed, which would leave the real program behind a launcher script running.
_THROWAWAY_GRACE = _GRACE | {"mgba": 0, "mesen": 0.01, "libretro": 0}
_MISSING_LIBRARY = 127
_SIDE_PROCESS = [sys.executable, "-P", "-m", "emulua.hosts"]


@dataclass
class Launched:
    card: Card
    home: Home
    guardian: "subprocess.Popen[bytes]"

    def stop(self) -> None:
        _end(self.guardian, self.home.run / f"{self.card.launch}.quit")
        Cards(self.home).all()  # This clears its files away.


def _default_kind(home: Home, rom: Path) -> str:
    """An emulator with a debugger if one can take the ROM, and otherwise a libretro core."""
    if not roms.is_known(rom):
        if cores.find(home, rom):
            return "libretro"
        raise EmuluaError(f"{rom.name} does not look like a ROM; name the emulator if it is one")
    if roms.is_handheld(rom):
        with tolerate(_log, "have the embedded mGBA", EmuluaError):
            embedded.host_program()
            return "mgba"
    if programs.find(home, "mesen") and rom.suffix.lower() not in mesen.CANNOT_RUN:
        return "mesen"
    return "bizhawk" if programs.find(home, "bizhawk") else "libretro"


def _choose_kind(home: Home, rom: Path, kind: str | None) -> str:
    if kind is None:
        return _default_kind(home, rom)
    if kind.lower() in DEFAULT_PORTS:
        raise EmuluaError(f"emulua does not launch {kind.lower()}: the person starts it, and `attach` connects to it")
    if kind.lower() not in KINDS:
        kinds = ", ".join(kind for kind in KINDS if kind not in DEFAULT_PORTS)
        raise EmuluaError(f"cannot launch {kind!r}; the kinds are {kinds}")
    if kind.lower() == "mgba" and roms.is_known(rom) and not roms.is_handheld(rom):
        raise EmuluaError(f"mGBA runs only Game Boy and GBA games; launch {rom.name} in mesen, bizhawk or libretro")
    return kind.lower()


@dataclass
class _Launch:
    """`folder` is this launch's own, and is named by its token."""

    home: Home
    kind: str
    folder: Path
    rom: Path
    detached: bool
    private: bool
    save: saves.Start | None = None
    #: For a side process that attaches.
    port: int | None = None

    def file(self, suffix: str) -> Path:
        return self.home.run / f"{self.folder.name}.{suffix}"


@contextmanager
def _own_folder(home: Home, private: bool) -> Iterator[Path]:
    """It stays unless the start fails."""
    folder = scratch.make(home, PRIVATE * private + os.urandom(6).hex(), os.getpid())
    try:
        yield folder
    except BaseException as error:
        scratch.remove(folder)
        if isinstance(error, OSError):
            raise EmuluaError(f"cannot launch: {error.filename or home.root}: {error.strerror}") from error
        raise


def start(home: Home, rom: Path, kind: str | None, *, private: bool = False, detached: bool = False) -> Launched:
    """Start an emulator, and wait for its bridge. Unless `detached`, it ends when this process does."""
    home.prepare()
    rom = roms.locate(rom)
    with _own_folder(home, private) as folder:
        origin.note(folder, rom)
        name, data = roms.read(rom)
        kind = _choose_kind(home, Path(name), kind)
        launch = _Launch(home, kind, folder, rom, detached, private)
        if data:
            mark = folder.name if private else saves.mark(rom)
            launch.rom = folder / (mesen.copy_name(name, mark) if kind == "mesen" else name)
            roms.copy(rom, data, launch.rom)
        if kind == "libretro":
            return _start_core(launch, rom, cores.require(home, Path(name)))
        return _start_embedded(launch, rom) if kind == "mgba" else _start_users(launch, rom, name)


def attach(home: Home, kind: str | None, port: int | None, *, detached: bool = False) -> tuple[Card, Launched | None]:
    """Connect to the person's RetroArch or PCSX2, through a side process. Each has one, so it may be there already."""
    kind = (kind or "").lower()
    if kind not in DEFAULT_PORTS:
        raise EmuluaError(f"attach is for {' or '.join(DEFAULT_PORTS)}; say which. Other emulators load the bridge")
    port = DEFAULT_PORTS[kind] if port is None else port
    if not 0 < port < 1 << 16:
        raise EmuluaError(f"a port is from 1 to 65535, not {port}")
    home.prepare()
    with FileLock(home.root / "attach.lock"):
        for card in Cards(home).all():
            if (card.kind, card.attached) == (kind, port):
                return card, None
        with _own_folder(home, private=False) as folder:
            launch = _Launch(home, kind, folder, Path(), detached, private=False, port=port)
            attached = _run(launch, [*_SIDE_PROCESS, kind, str(port)])
            return attached.card, attached


def _save_to_start_from(launch: _Launch, rom: Path, persons: Path | None) -> list[str]:
    """The last argument of a host that has no window."""
    if launch.private:
        return []
    launch.save = saves.choose(launch.home, launch.kind, rom, persons)
    (launch.folder / "start.save").write_bytes(launch.save.content)
    return [str(launch.folder / "start.save")]


def _start_core(launch: _Launch, rom: Path, core: Path) -> Launched:
    bios = next(iter(cores.retroarchs_folders("system_directory", "system")), launch.home.root / "system")
    own_saves = launch.folder if launch.private else launch.home.launched_saves / "libretro"
    own_saves.mkdir(exist_ok=True)
    command = [*_SIDE_PROCESS, "libretro", *map(str, (core, launch.rom, bios, own_saves))]
    return _run(launch, command + _save_to_start_from(launch, rom, cores.persons_save(rom)))


def _start_users(launch: _Launch, rom: Path, name: str) -> Launched:
    home, kind = launch.home, launch.kind
    program, bridge = programs.require(home, kind), home.bridges / f"{kind}.lua"
    install.bridges(home)
    if kind == "bizhawk":
        kept = None if launch.private else home.launched_saves / kind
        return _run(launch, bizhawk.command(program, launch.rom, bridge, launch.folder, kept))
    command = mesen.command(program, launch.rom, bridge)
    if not launch.private:
        launch.save = saves.choose(home, kind, rom, mesen.persons_save(program, name))
        if launch.save.content and launch.rom != rom:
            launch.file("resume").write_bytes(launch.save.content)
    return _run(launch, command)


def _start_embedded(launch: _Launch, rom: Path) -> Launched:
    arguments = [str(BRIDGES / "mgba.lua"), str(launch.rom), *_save_to_start_from(launch, rom, rom.with_suffix(".sav"))]
    try:
        return _run(launch, [str(embedded.host_program()), *arguments])
    except _EndedError as error:
        if error.status != _MISSING_LIBRARY:
            raise
    _log.info("libmgba has been upgraded, so the embedded host is built again")
    return _run(launch, [str(embedded.host_program(rebuild=True)), *arguments])


class _EndedError(EmuluaError):
    status = 0


def _spawn(launch: _Launch, command: list[str]) -> "subprocess.Popen[bytes]":
    grace = (_THROWAWAY_GRACE if launch.private else _GRACE)[launch.kind]
    guardian = [sys.executable, "-P", str(Path(__file__).with_name("guardian.py"))]
    guardian += [str(launch.home.run / launch.folder.name), str(launch.folder)]
    variables = {"HOME": launch.home.root, "LAUNCH": launch.folder.name, "ROM": launch.rom}
    variables |= {"SAVE": launch.save.name if launch.save else "", "ATTACHED": launch.port or ""}
    _log.info("launching %r", command)
    with launch.file("log").open("wb") as errors:
        return subprocess.Popen(
            [*guardian, "detached" if launch.detached else "tied", str(grace), *command],
            stdin=subprocess.DEVNULL if launch.detached else subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=os.environ | {f"EMULUA_{name}": str(value) for name, value in variables.items()},
            start_new_session=True,  # Ctrl-C in the terminal stops a snippet, and not the emulator.
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
            | getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _await_bridge(launch: _Launch, guardian: "subprocess.Popen[bytes]") -> Card | None:
    """None if the emulator has ended."""
    cards, began = Cards(launch.home), time.monotonic()
    while guardian.poll() is None:
        waited = time.monotonic() - began
        if not (launch.file("resume").exists() or launch.file("resumed").exists()):
            for card in cards.all():
                if card.launch == launch.folder.name and (card.rom or card.attached):
                    return card
        if waited > _SLOW_SECONDS:  # A bridge on a full disk has no way to say so, and this raises.
            launch.file("probe").write_bytes(bytes(8192))
            launch.file("probe").unlink()
        if launch.file("failed").exists() and (said := launch.file("failed").read_text("utf-8", "replace")):
            raise EmuluaError(f"in {launch.kind}, {said}")
        if waited > _START_SECONDS:
            raise EmuluaError(
                f"{launch.kind} did not load {launch.rom.name} and the bridge within {_START_SECONDS} s, and was "
                "closed; start it by hand once, in case it shows a first-run dialog or cannot run this ROM"
            )
        time.sleep(min(0.002 + waited / 20, 0.05))
    return None


def _run(launch: _Launch, command: list[str]) -> Launched:
    guardian = _spawn(launch, command)
    try:
        card = _await_bridge(launch, guardian)
        if card:
            scratch.hand_to(launch.folder, guardian.pid)
            if launch.save:
                launch.save.taken()
            return Launched(card, launch.home, guardian)
    except BaseException:
        _end(guardian, launch.file("quit"))
        raise
    said = "".join(launch.file("log").read_text("utf-8", "replace").strip().splitlines()[-1:])
    for suffix in ("log", "resume"):
        launch.file(suffix).unlink(missing_ok=True)
    ended = "cannot attach" if launch.port else f"{launch.kind} ended at once, with status {guardian.returncode}"
    error = _EndedError(f"{ended}{said and ': '}{said}")
    error.status = guardian.returncode
    raise error


def _end(guardian: "subprocess.Popen[bytes]", quit_file: Path) -> None:
    if guardian.poll() is None:
        # With no room for the file, or no folder, the pipe or a signal still tells it.
        with tolerate(_log, "write the file that ends an emulator", OSError):
            quit_file.touch()  # A forked child may hold the pipe open.
        if not (guardian.stdin or quit_file.exists()):
            guardian.terminate()
    if guardian.stdin:
        guardian.stdin.close()
    guardian.wait(_STOP_SECONDS)


def stop(home: Home, wanted: str | None, via: str = "python") -> Card:
    """End an emulator that some emulua launched, or detach from one. One that a person started is never ended."""
    cards = Cards(home, via)
    launched = [card for card in cards.public() if card.launch]
    card = launched[0] if wanted is None and len(launched) == 1 else cards.choose(wanted)
    if not card.launch:
        raise EmuluaError(f"{card.id} was started by the person, not by emulua, so only they can close it")
    asked = home.run / f"{card.launch}.quit"
    asked.touch()
    deadline = time.monotonic() + _STOP_SECONDS
    while asked.exists() and cards.lives(card):
        if time.monotonic() > deadline:
            raise EmuluaError(f"{card.id} was asked to stop, but is still running")
        time.sleep(0.01)
    cards.all()
    return card
