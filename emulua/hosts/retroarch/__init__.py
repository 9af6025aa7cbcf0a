"""A running RetroArch, as emulators/retroarch.lua drives it."""

import logging
import os
import time
import zipfile
from dataclasses import replace
from pathlib import Path

from emulua import roms, source
from emulua.errors import EmuluaError
from emulua.hosts import memory, systems
from emulua.hosts.memory import HasMemories
from emulua.hosts.retroarch import program, slots
from emulua.hosts.retroarch.captures import Captures
from emulua.hosts.retroarch.commands import Commands, GoneError
from emulua.hosts.retroarch.controls import Controls
from emulua.hosts.retroarch.memories import ClosedError, Memories
from emulua.logs import tolerate

_log = logging.getLogger(__name__)

_PAD_PORT, _LOOK_SECONDS = 55400, 1


def _rom_of(game: Path) -> tuple[Path, bytes]:
    """The ROM's name, and its content if that is sure to be what RetroArch runs."""
    file = Path(str(game).partition(".zip#")[0] + ".zip") if ".zip#" in str(game) else game
    name, data = game.name.rpartition(".zip#")[2], None
    with tolerate(_log, "read the game's file", EmuluaError, OSError, zipfile.BadZipFile):
        name, data = roms.read(file)
    return file.with_name(name), data or b""


class Machine(HasMemories):
    def __init__(self, port: str) -> None:
        # Nothing is sent to a port until it is seen to be RetroArch's.
        found = program.find(int(port))
        if not found:
            raise EmuluaError(
                f"no RetroArch of yours listens on port {port}; start it, switch on Settings > Network > Network "
                "Commands, and restart it; or name the port that is set there"
            )
        self._commands = Commands(int(port))
        self._version = self._commands.ask("VERSION")[0]
        self._program, self._spaces = found, Memories(self._commands)
        self._controls = Controls(self._commands, self._spaces, found.await_end_of_poll)
        self._facts: dict[str, object] | None = None
        self._games, self._looked, self._gone = 0, 0.0, False
        self._find_game()

    def _find_game(self) -> None:
        self._stamp, self._looked, self._facts = self._program.stamp(), time.monotonic(), None
        self._controls.let_go()
        content = self._program.content() or program.Content(Path("unknown"), None)
        file, self._rom = _rom_of(content.path)
        system, settings = systems.find(file, content.core), self._program.settings
        self._memories, shows_save = self._spaces.find(
            system, systems.work_size(system, self._rom), settings.get("cheevos_enable") == "true"
        )
        if not self._memories:
            return
        if self._rom and not any(file.with_suffix(patch).exists() for patch in (".ips", ".bps", ".ups")):
            self._memories |= systems.rom_regions(
                file.name, replace(memory.of_view(memoryview(self._rom)), is_rom=True)
            )
        self._system, self._content, self._games = system, content, self._games + 1
        self._save_folders = (
            [] if shows_save else slots.folders(self._commands.setting("savefile_directory"), content.path)
        )
        self._captures = Captures(self._commands, self._spaces, self._controls, self._program, content)
        first, ports = int(settings.get("network_remote_base_port") or _PAD_PORT), self._program.ports()
        self._pad_ports = {number + 1: first + number for number in range(system.ports) if first + number in ports}
        self._facts = {
            "system": system.id,
            "rom": file.name,
            "rom_path": str(content.path),
            "rom_hash": roms.fingerprint(file, self._rom),
            "core": content.core_name,
            "bus_size": system.bus_size,
            "memories": self._regions(),
            "unsure_states": not (content.core and self._program.saves_states_of(content.core)),
            "lacks": self._lacks(shows_save),
        }

    def _lacks(self, shows_save: bool) -> dict[str, str]:
        lacks = {"patches": "RetroArch lets no script change a ROM; launch the game in emulua for that"}
        if not self._pad_ports:
            lacks["input"] = (
                "RetroArch's network pad is off: under Settings > Network, the person can switch on Network RetroPad "
                "and User 1 Network RetroPad, and restart it"
            )
        if not shows_save:
            lacks["states"] = "RetroArch does not show this game's save memory, so a load could take back a save unseen"
        elif self._program.names_state_file or self._program.settings.get("savestate_auto_index") == "true":
            lacks["states"] = (
                "RetroArch was started with --savestate, or increments its state index automatically, so a state of "
                "emulua's would disturb the person's own"
            )
        return lacks

    def version(self) -> str:
        return self._version

    def game_id(self) -> int | None:
        return self._games if self._facts else None

    def facts(self) -> dict[str, object] | None:
        return self._facts

    def review(self, for_call: bool) -> bool:
        """Notice another game, or none. False once RetroArch has quit."""
        if not self._controls.holding:
            self._spaces.forget()
        if for_call:
            self._spaces.doubt()
        due = time.monotonic() > self._looked + _LOOK_SECONDS
        try:
            if self._games:
                self._captures.finish()
            if self._program.stamp() != self._stamp or (not self._facts and (due or for_call)):
                self._find_game()
            elif due and not for_call:
                self._looked = time.monotonic()
                self._spaces.sample()
        except ClosedError as error:
            _log.info("%s", error)
            self._find_game()
        except GoneError as error:  # It also closes its port for a moment while it opens a game.
            _log.info("%s", error)
            self._facts, self._gone = None, not self._program.lives()
        return not self._gone

    def read_battery(self) -> list[bytes]:
        """Where RetroArch does not show save memory, its file is what can be copied."""
        if save := self._memories.get("sram"):
            return [save.read(0, save.size)]
        files = (folder / f"{name}.srm" for folder in self._save_folders for name in self._content.names)
        newest = max(filter(Path.is_file, files), key=os.path.getmtime, default=None)
        return [newest.read_bytes() if newest else b""]

    def write_battery(self, data: bytes) -> None:
        if not (save := self._memories.get("sram")):
            raise EmuluaError(
                "RetroArch does not show this game's save memory; close the game, and copy the file that `emulua "
                "saves --json` names over its .srm"
            )
        save.write(0, data[: save.size])

    def locate(self, address: int) -> int | None:
        return systems.in_fixed_rom(self._rom, address, self._memories.get("rom"))

    def bank(self, region: bytes) -> int | None:
        return systems.bank(self._system, region.decode(), self._spaces.span)

    def video(self) -> dict[str, bytes] | None:
        return None if systems.is_color(self._system, self._rom) else systems.video(self._system, self._spaces.span)

    def buttons(self, port: int) -> dict[str, int]:
        return self._system.buttons if port in self._pad_ports else {}

    def set_pad(self, port: int, down: int) -> None:
        if port in self._pad_ports:
            self._controls.pads[self._pad_ports[port]] = down

    def pause(self) -> bool:
        return self._controls.pause()

    def has_moved(self) -> bool:
        return self._controls.has_moved()

    def advance(self) -> None:
        self._controls.advance()

    def run_freely(self) -> None:
        self._controls.send_pads()
        self._controls.resume()

    def picture(self) -> bytes:
        return self._captures.picture()

    def save_state(self) -> bytes | None:
        return self._captures.exchange(None)

    def load_state(self, state: bytes) -> bool:
        return self._captures.exchange(state) is not None

    def show(self, line: bytes) -> None:
        """A line break would begin another command."""
        with tolerate(_log, "show a line in RetroArch", EmuluaError):
            self._commands.tell(f"SHOW_MSG {source.one_line(line.decode(errors='replace'))}")

    def close(self) -> None:
        with tolerate(_log, "hand RetroArch back", EmuluaError):
            if self._games:
                self._captures.finish()
            self._controls.pads = dict.fromkeys(self._controls.pads, 0)
            self.run_freely()
