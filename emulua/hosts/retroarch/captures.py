"""Screenshots and states, which RetroArch gives only as files of its own choosing, and never confirms."""

import hashlib
import re
import time
from pathlib import Path

from emulua.errors import EmuluaError
from emulua.hosts import waiting
from emulua.hosts.retroarch import slots
from emulua.hosts.retroarch.commands import Commands
from emulua.hosts.retroarch.controls import Controls
from emulua.hosts.retroarch.memories import Memories
from emulua.hosts.retroarch.program import Program

_FILE_SECONDS, _LOAD_SECONDS, _LOAD_TRIES = 3, 1, 3
# RetroArch must have opened a state's file before the person's own is put back there.
_OPENED_SECONDS, _OPENED_UNSEEN_SECONDS = 0.06, 0.5
_SHOT, _PNG_END = re.compile(r"(.*)-\d{6}-\d{6}\.png"), b"IEND\xae\x42\x60\x82"
_DIGEST_BYTES = 32


class Captures:
    """A state here is the digest of a sample of its RAM, by which a load is confirmed, and then RetroArch's file."""

    def __init__(self, commands: Commands, memories: Memories, controls: Controls, program: Program, game: Path):
        self._commands, self._memories, self._controls = commands, memories, controls
        self._program, self._game = program, game
        #: What RetroArch calls the game in its files' names, as the last screenshot showed.
        self._name: str | None = None
        slots.put_back(self._state_folders())

    def _state_folders(self) -> list[Path]:
        named = self._commands.setting("savestate_directory")
        return slots.folders([self._game.parent, *([Path(named)] if named else [])], self._game)

    def picture(self) -> bytes:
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
        png, self._name = new[0].read_bytes(), _SHOT.sub(r"\1", new[0].name)
        new[0].unlink()
        return png

    def _digest(self) -> bytes:
        return hashlib.sha256(self._memories.sample()).digest()

    def exchange(self, wanted: bytes | None) -> bytes | None:
        """Save the paused game, and go to `wanted`, or else back to there. Gives where it was; None if it would not
        take `wanted`. While paused, RetroArch saves and loads only along with a frame."""
        self.picture()  # Only a name that RetroArch has just used is sure to cover the person's slot.
        name, where, digest = self._name or "", self._state_folders(), self._digest()
        if name not in (
            self._game.stem,
            Path(self._game.name.partition("#")[0]).stem,
            Path(self._game.name.rpartition("#")[2]).stem,
        ):
            raise EmuluaError(f"RetroArch runs {name}, not {self._game.name}, so its states' folder is unsure")
        with slots.set_aside(where, name):
            self._controls.hotkeys("SAVE_STATE", "FRAMEADVANCE")
            saved = waiting.until(
                lambda: [file for file in slots.files(where, name) if slots.is_whole(file.read_bytes())], _FILE_SECONDS
            )
            if not saved:
                raise EmuluaError("RetroArch saved no state: its menu may be open, or its core may have no info file")
            here = digest + saved[0].read_bytes()
            if wanted and self._load(saved[0], wanted):
                return here
            if not self._load(saved[0], here):
                raise EmuluaError("RetroArch would not load its own state again, so the game has moved on a few frames")
        return None if wanted else here

    def _load(self, slot: Path, state: bytes) -> bool:
        digest = state[:_DIGEST_BYTES]
        slot.write_bytes(state[_DIGEST_BYTES:])
        for _ in range(_LOAD_TRIES):  # A load that lands before its frame leaves the game one too far.
            opened = time.monotonic() + (_OPENED_UNSEEN_SECONDS if self._digest() == digest else _OPENED_SECONDS)
            self._controls.hotkeys("LOAD_STATE", "FRAMEADVANCE")
            if waiting.until(lambda: time.monotonic() > opened and self._digest() == digest, _LOAD_SECONDS):  # noqa: B023
                return True
        return False
