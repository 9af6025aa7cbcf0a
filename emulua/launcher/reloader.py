"""Replaces a launched emulator with one on the ROM's new build. Its guardian starts this, with:

    python -m emulua.launcher.reloader FOLDER REQUEST

So it has the launch's variables, and not those of whoever asks, which may be a makefile with its own `CC`.
guardian.py has the steps.
"""

import json
import os
import sys
from pathlib import Path

from emulua import launcher, logs, roms, scratch, waiting
from emulua.errors import EmuluaError
from emulua.launcher import builds, running
from emulua.launcher.builds import Build
from emulua.launcher.descriptor import Descriptor, Launch
from emulua.link import origin
from emulua.link.cards import Cards
from emulua.link.messages import Card
from emulua.paths import Home

_LAST_CALLS_SECONDS = 5


def _require_fit(home: Home, build: Build, descriptor: Descriptor, old: bytes) -> None:
    if not build.data:
        return
    if lack := roms.lack(build.name, build.data, old):
        raise EmuluaError(f"{build.name} looks half written: {lack}; if it is whole, stop and launch again")
    # Only the emulator knows which cartridges it takes.
    builds.start(home, build, descriptor, private=True).stop()
    if origin.stamp(build.source) != build.stamp:
        raise EmuluaError(f"{build.source.name} is still being written")


def _close(launch: Launch, old: Card) -> None:
    """Clients wait from here on, and calls that are under way get some time to end."""
    run = launch.home.run
    launch.file(f"{old.id}.reloading").touch()
    Cards(launch.home).sweep()
    calls = [f"{old.boot}.*.{stage}" for stage in ("ticket", "claimed")]
    waiting.until(lambda: not any(any(run.glob(pattern)) for pattern in calls), _LAST_CALLS_SECONDS)
    launch.file("close").touch()
    if not waiting.until(lambda: not launch.file("close").exists(), running.STOP_SECONDS):
        raise EmuluaError("it did not close")


def _replace(launch: Launch, old: Card, build: Build, descriptor: Descriptor) -> Card:
    _close(launch, old)
    scratch.empty(launch.folder)
    build.put_in(launch, descriptor)
    command = descriptor.command(launch)  # Only now, as this chooses the save.
    print(json.dumps([command, running.variables(launch)]), flush=True)
    if card := running.await_bridge(launch, old.kind, lambda: scratch.is_owned(launch.folder)):
        return card
    raise EmuluaError(running.last_words(launch) or f"{old.kind} ended at once")


def _reload(home: Home, folder: Path, symbols: bytes) -> tuple[bool, str]:
    """Whether the game was replaced, and what to say."""
    old = waiting.until(lambda: next((card for card in Cards(home).all() if card.launch == folder.name), None), 2)
    if not old:
        return False, "the emulator's bridge has gone; stop it and launch again"
    try:
        source, stamp = origin.read(folder)
        build = builds.read(Path(source))
        descriptor = launcher.choose(home, Path(build.name), old.kind)
        before = Path(old.rom_copy).read_bytes() if old.rom_copy else b""
        unchanged = build.data == before if build.data else build.stamp == stamp
        if not unchanged:
            _require_fit(home, build, descriptor, before)
        build.take_symbols(symbols)
    except (EmuluaError, OSError) as error:
        return False, f"{old.id} runs on with the old build: {error}"
    launch = Launch(home, folder, False, old.private, window=not old.windowless, reloads=(old.reloads or 0) + 1)
    launch.variables["ID"] = old.id
    try:
        card = _replace(launch, old, build, descriptor)
    except (EmuluaError, OSError) as error:
        return False, f"{old.id} has ended, as the new build did not start: {error}"
    head = f"reloaded {card.id} at power-on" + f"; {build.name} is unchanged" * unchanged
    return True, "\n".join([head, *build.notes(home, card)])


def _main(folder: Path, request: Path) -> None:
    os.environ["EMULUA_HOME"] = str(folder.parent.parent)  # The bridge's may be a short name.
    logs.start()
    home = Home()
    done, text = _reload(home, folder, request.read_bytes())
    (home.replies / request.name).write_text(json.dumps([done, text]), "ascii")
    if not done and any(home.run.glob(f"{folder.name}.*.reloading")):
        (home.run / f"{folder.name}.quit").touch()


if __name__ == "__main__":
    _main(*map(Path, sys.argv[1:]))
