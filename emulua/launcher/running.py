"""Runs a launch's command under a guardian, and waits for its bridge."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from emulua import code_page, scratch
from emulua.errors import EmuluaError
from emulua.launcher.descriptor import Launch
from emulua.link.cards import Cards
from emulua.link.messages import Card
from emulua.logs import tolerate
from emulua.paths import Home

_log = logging.getLogger(__name__)

STOP_SECONDS = 20
_SLOW_SECONDS, _START_SECONDS = 1, 45
_UNSET: dict[str, object] = dict.fromkeys(("SAVE", "ATTACHED", "WINDOWLESS", "ID"), "")


@dataclass
class Launched:
    card: Card
    home: Home
    guardian: subprocess.Popen[bytes]
    #: Lines for the launch's message.
    notes: list[str] = field(default_factory=list)

    def stop(self) -> None:
        _end(self.guardian, self.home.run / f"{self.card.launch}.quit")
        Cards(self.home).all()  # This clears its files away.


class EndedError(EmuluaError):
    """The program ended before its bridge had started. The text is the last that it said."""

    status = 0


def variables(launch: Launch) -> dict[str, str]:
    own = {"HOME": code_page.reachable(launch.home.root), "LAUNCH": launch.folder.name, "ROM": launch.rom}
    every = _UNSET | own | {"RELOADS": launch.reloads} | launch.variables
    return {f"EMULUA_{name}": str(value) for name, value in every.items()}


def _spawn(launch: Launch, command: list[str], grace: float) -> subprocess.Popen[bytes]:
    guardian = [sys.executable, "-P", str(Path(__file__).with_name("guardian.py"))]
    guardian += [str(launch.home.run / launch.folder.name), str(launch.folder)]
    _log.info("launching %r", command)
    with launch.file("log").open("wb") as errors:
        return subprocess.Popen(
            [*guardian, "detached" if launch.detached else "tied", str(grace), *command],
            stdin=subprocess.DEVNULL if launch.detached else subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=os.environ | variables(launch),
            start_new_session=True,  # Ctrl-C in the terminal stops a snippet, and not the emulator.
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
            | getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def await_bridge(launch: Launch, kind: str, lives: Callable[[], bool]) -> Card | None:
    """None if the emulator has ended."""
    cards, began = Cards(launch.home), time.monotonic()
    while lives():
        waited = time.monotonic() - began
        if not (launch.file("resume").exists() or launch.file("resumed").exists()):
            for card in cards.all():
                if (card.launch, card.reloads) == (launch.folder.name, launch.reloads) and (card.rom or card.attached):
                    if launch.save:
                        launch.save.taken()
                    return card
        if waited > _SLOW_SECONDS:  # A bridge on a full disk has no way to say so, and this raises.
            launch.file("probe").write_bytes(bytes(8192))
            launch.file("probe").unlink()
        if launch.file("failed").exists() and (said := launch.file("failed").read_text("utf-8", "replace")):
            raise EmuluaError(f"in {kind}, {said}")
        if waited > _START_SECONDS:
            raise EmuluaError(
                f"{kind} did not load {launch.rom.name} and the bridge within {_START_SECONDS} s, and was "
                "closed; start it by hand once, in case it shows a first-run dialog or cannot run this ROM"
            )
        time.sleep(min(0.002 + waited / 20, 0.05))
    return None


def last_words(launch: Launch) -> str:
    return "".join(launch.file("log").read_text("utf-8", "replace").strip().splitlines()[-1:])


def run(launch: Launch, kind: str, command: list[str], grace: float) -> Launched:
    guardian = _spawn(launch, command, grace)
    try:
        card = await_bridge(launch, kind, lambda: guardian.poll() is None)
        if card:
            scratch.hand_to(launch.folder, guardian.pid)
            return Launched(card, launch.home, guardian)
    except BaseException:
        _end(guardian, launch.file("quit"))
        raise
    said = last_words(launch)
    for suffix in ("log", "resume"):
        launch.file(suffix).unlink(missing_ok=True)
    error = EndedError(said)
    error.status = guardian.returncode
    raise error


def _end(guardian: subprocess.Popen[bytes], quit_file: Path) -> None:
    if guardian.poll() is None:
        # With no room for the file, or no folder, the pipe or a signal still tells it.
        with tolerate(_log, "write the file that ends an emulator", OSError):
            quit_file.touch()  # A forked child may hold the pipe open.
        if not (guardian.stdin or quit_file.exists()):
            guardian.terminate()
    if guardian.stdin:
        guardian.stdin.close()
    guardian.wait(STOP_SECONDS)
