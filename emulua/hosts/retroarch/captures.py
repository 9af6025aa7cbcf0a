"""Screenshots and states, which RetroArch gives only as files of its own choosing, and never confirms."""

import hashlib
import logging
import re
import time
from pathlib import Path

from emulua import waiting
from emulua.errors import EmuluaError
from emulua.hosts.libretro import states
from emulua.hosts.retroarch import slots
from emulua.hosts.retroarch.commands import Commands, GoneError, SilentError
from emulua.hosts.retroarch.controls import Controls
from emulua.hosts.retroarch.memories import Memories
from emulua.hosts.retroarch.program import Content, Program
from emulua.logs import tolerate

_log = logging.getLogger(__name__)

_FILE_SECONDS, _LOAD_SECONDS, _LOAD_TRIES = 3, 1, 3
# RetroArch must have opened a state's file before the person's own is put back there.
_OPENED_SECONDS, _OPENED_UNSEEN_SECONDS = 0.06, 0.5
_SHOT, _PNG_END = re.compile(r"(.*)-\d{6}-\d{6}\.png"), b"IEND\xae\x42\x60\x82"
_DIGEST_BYTES = 32


class Captures:
    """A state here is the digest of a sample of its RAM, by which a load is confirmed, and then RetroArch's file."""

    def __init__(self, commands: Commands, memories: Memories, controls: Controls, program: Program, content: Content):
        self._commands, self._memories, self._controls = commands, memories, controls
        self._program, self._game, self._core = program, content.path, content.core_name or ""
        self._names = content.names
        #: The folders and the name of the slots that are set aside, and whether RetroArch may still use one.
        self._borrowed: tuple[list[Path], str] | None = None
        self._late = False
        slots.put_back(self._state_folders())

    def _state_folders(self) -> list[Path]:
        return slots.folders(self._commands.setting("savestate_directory"), self._game)

    def picture(self) -> bytes:
        return self._shoot()[0]

    def _shoot(self) -> tuple[bytes, str]:
        """A picture, and what RetroArch calls the game in the names of its files."""
        bases = self._program.folders("screenshot_directory", "screenshots")
        folders = [self._game.parent, *bases, *(base / self._game.parent.name for base in bases)]

        def shots() -> set[tuple[Path, int]]:
            files = (file for folder in folders for file in folder.glob("*-*-*.png") if _SHOT.fullmatch(file.name))
            return {(file, file.stat().st_mtime_ns) for file in files}

        before = shots()
        # A second one within that second would replace the person's own.
        if any(time.time_ns() - made < 1e9 for _, made in before):
            time.sleep(1)
        self._controls.hotkeys("SCREENSHOT")
        new = waiting.until(
            lambda: [file for file, _ in shots() - before if file.read_bytes().endswith(_PNG_END)], _FILE_SECONDS
        )
        if not new:
            raise EmuluaError(
                f"RetroArch put no screenshot in {bases[0]}; if that setting is new, have it save its configuration"
            )
        png = new[0].read_bytes()
        new[0].unlink()
        return png, _SHOT.sub(r"\1", new[0].name)

    def _digest(self) -> bytes:
        return hashlib.sha256(self._memories.sample()).digest()

    def exchange(self, wanted: bytes | None) -> bytes | None:
        """Save the paused game, and go to `wanted`, or else back to there. Gives where it was; None if it would not
        take `wanted`. While paused, RetroArch saves and loads only along with a frame."""
        self.finish()
        name = self._shoot()[1]  # Only a name that RetroArch has just used is sure to cover the person's slot.
        if name not in self._names:
            raise EmuluaError(f"RetroArch runs {name}, not {self._game.name}, so its states' folder is unsure")
        where, digest = self._state_folders(), self._digest()
        slots.set_aside(where, name)
        self._borrowed = where, name
        try:
            return self._through_slot(digest, wanted)
        except SilentError:
            self._late = True
            raise
        finally:
            if not self._late:
                self.finish()

    def finish(self) -> None:
        """Give the person's slots back. After a stall, RetroArch may yet save or load, so it must answer first."""
        if self._late:
            with tolerate(_log, "reach RetroArch again", GoneError):
                self._commands.ask("VERSION")
                time.sleep(_LOAD_SECONDS)
        if self._borrowed:
            slots.give_back(*self._borrowed)
        self._borrowed, self._late = None, False

    def _through_slot(self, digest: bytes, wanted: bytes | None) -> bytes | None:
        def saved() -> tuple[Path, bytes] | None:
            assert self._borrowed
            found = ((file, slots.unpacked(file.read_bytes())) for file in slots.files(*self._borrowed))
            return next(((file, state) for file, state in found if state), None)

        self._controls.hotkeys("SAVE_STATE", "FRAMEADVANCE")
        if not (made := waiting.until(saved, _FILE_SECONDS)):
            self._late = True
            raise EmuluaError(
                "RetroArch saved no state: close its menu, or if its own Save State fails too, use Online Updater > "
                "Update Core Info Files"
            )
        slot, here = made[0], digest + made[1]
        if wanted and self._load(slot, wanted):
            return here
        if not self._load(slot, here):
            raise EmuluaError("RetroArch would not load its own state again, so the game has moved on a few frames")
        return None if wanted else here

    def _load(self, slot: Path, state: bytes) -> bool:
        slot.write_bytes(states.loadable(self._core, state[_DIGEST_BYTES:], slots.CORE_STATE_AT))
        # A load that lands before its frame leaves the game one too far.
        return any(self._lands(state[:_DIGEST_BYTES]) for _ in range(_LOAD_TRIES))

    def _lands(self, digest: bytes) -> bool:
        opened = time.monotonic() + (_OPENED_UNSEEN_SECONDS if self._digest() == digest else _OPENED_SECONDS)
        self._controls.hotkeys("LOAD_STATE", "FRAMEADVANCE")
        return bool(waiting.until(lambda: time.monotonic() > opened and self._digest() == digest, _LOAD_SECONDS))
