"""A game on a libretro core, as emulators/libretro.lua drives it."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from emulua import roms
from emulua.errors import EmuluaError
from emulua.hosts import memory, systems
from emulua.hosts.libretro import core, states, video
from emulua.hosts.memory import HasMemories, Memory

_log = logging.getLogger(__name__)

_PAGE = 0x2000


class Machine(HasMemories):
    def __init__(self, core_path: str, rom: str, system_folder: str, save_folder: str, save: str = "") -> None:
        self._core, self._path = core.Core(Path(core_path)), Path(rom)
        self._system = systems.find(self._path, Path(core_path))
        #: The launcher's own copy, unless it is a disc or too large; those have no content here.
        self._original = roms.read(self._path)[1] or b""
        self._layout = states.LAYOUTS.get(self._core.name)
        if self._core.name == "mGBA" and not systems.is_color(self._system, self._original):
            self._layout = None  # Its memory map has it all.
        self._rom = bytearray(self._original)
        #: The core must load the game again to see a patch.
        self._stale = False
        self._loads = self._undone = 0
        self._state: tuple[bytes, states.Fields] | None = None
        self._core.start(Path(system_folder), Path(save_folder))
        if not self._load():
            said = self._core.complaint or f"if it needs a BIOS, that goes in {system_folder}"
            raise EmuluaError(f"the core {self._core.name} cannot load {self._path.name}: {said}")
        self.write_battery(Path(save).read_bytes() if save else b"")

    def _load(self) -> bool:
        self._stale, self._state = False, None
        if self._core.needs_path and self._loads:
            self._path.write_bytes(self._rom)
        data = None if self._core.needs_path else bytes(self._rom) or self._path.read_bytes()
        if not self._core.load(self._path, data, self._system.ports):
            return False
        self._loads += 1
        self._saved = [view for kind in (core.SAVE_RAM, core.CLOCK) if (view := self._core.memory(kind))]
        self._memories = self._find_memories()
        return True

    def _find_memories(self) -> dict[str, Memory]:
        system = self._system
        found = systems.mapped(system, self._span, systems.work_size(system, self._original))
        for name, (field, start, size) in self._layout.regions.items() if self._layout else ():
            if (span := self._fields()[1].get(field)) and span.stop > span.start + start:
                found[name] = self._in_state(field).part(start, size or span.stop - span.start - start)
        if self._layout and self._layout.colors and systems.is_color(system, self._original):
            found["palette"] = memory.joined([self._in_state(field).part(0, 0x40) for field in self._layout.colors])
        for name, kind in {system.work: core.WORK_RAM, "vram": core.VIDEO_RAM, "sram": core.SAVE_RAM}.items():
            # For the GBA, one core calls the internal RAM its system RAM, and another the external.
            if (view := self._core.memory(kind)) and (name not in found or len(view) >= found[name].size):
                found[name] = replace(memory.of_view(view), battery=kind == core.SAVE_RAM)
        if system.swaps_ram and system.work in found:
            found[system.work] = memory.swapped(found[system.work])
        if self._rom:
            file = replace(memory.of_view(memoryview(self._rom)), write=self._patch, is_rom=True)
            found |= systems.rom_regions(self._path.name, file)
            # A memory map that shows the whole ROM takes patches in place.
            rom = found.get("rom", file)
            whole = rom.read(0, rom.size)
            self._shown = next((view for _, view in self._core.spans if len(view) == rom.size and view == whole), None)
        return found

    def _span(self, address: int, size: int) -> Memory | None:
        views = (view[address - start :] for start, view in self._core.spans if start <= address)
        return next((memory.of_view(view[:size]) for view in views if len(view) >= size), None)

    def _patch(self, offset: int, data: bytes) -> None:
        self._rom[offset : offset + len(data)] = data
        if self._shown and (inner := offset - (len(self._rom) - len(self._shown))) >= 0:
            self._shown[inner : inner + len(data)] = data
        else:
            self._stale = True

    def _catch_up(self) -> None:
        """Have the core take the patches made since it last ran. Any number of them cost one load."""
        state, saved = self._take_state(), b"".join(self._saved)
        self._core.unload()
        loaded = self._load()
        taken = loaded and self._core.load_state(state)
        if not taken:
            if loaded:
                self._core.unload()
            self._rom[:] = self._original
            if not (self._load() and self._core.load_state(state)):
                _log.error("%s cannot load the game again", self._core.name)
                os._exit(1)  # Its memory has gone, and the bridge has kept the save.
        self.write_battery(saved)
        if not taken:
            self._undone += 1
            raise EmuluaError(f"{self._core.name} cannot go on with the patched ROM, so every patch was undone")

    def _take_state(self) -> bytes:
        if state := self._core.save_state():
            return state
        raise EmuluaError(f"the core {self._core.name} would not save a state")

    def _fields(self) -> tuple[bytes, states.Fields]:
        assert self._layout
        if not self._state:
            state = self._take_state()
            self._state = state, self._layout.parse(state)
        return self._state

    def _in_state(self, field: bytes) -> Memory:
        def read(offset: int, length: int) -> bytes:
            state, fields = self._fields()
            return state[fields[field].start + offset :][:length]

        def write(offset: int, data: bytes) -> None:
            self._state = None  # Other memories have been written since.
            state, fields = self._fields()
            at, self._state = fields[field].start + offset, None
            self._core.load_state(state[:at] + data + state[at + len(data) :])

        return Memory(0, read, write)

    def game_id(self) -> int:
        return self._undone

    def facts(self) -> dict[str, object]:
        has_states = self._core.save_state() is not None
        cannot = f"the core {self._core.name} has no states; `emulua setup --core PATH` names another"
        return {
            "system": self._system.id,
            "rom": self._path.name,
            "rom_path": str(self._path),
            "rom_hash": roms.fingerprint(self._path, self._original),
            "core": self._core.name,
            "bus_size": self._system.bus_size,
            "memories": self._regions(),
            "lacks": {} if has_states else {"states": cannot, "patches": cannot},
        }

    def about(self) -> dict[str, object]:
        return {
            "version": f"{self._core.name} {self._core.version}".strip(),
            "fps": self._core.fps,
            "has_clock": self._core.memory(core.CLOCK) is not None,
        }

    def locate(self, address: int) -> int | None:
        """The offset in an NES's ROM."""
        if address >= 0x8000 and self._layout and self._layout.pages and self._layout.pages in self._fields()[1]:
            entry = self._in_state(self._layout.pages).read((address - 0x8000) // _PAGE * 3, 3)
            page = int.from_bytes(entry[1:], "little")
            return None if entry[0] else (page * _PAGE + address % _PAGE) % self._memories["rom"].size
        return systems.in_fixed_rom(self._original, address, self._memories.get("rom"))

    def bank(self, region: bytes) -> int | None:
        if self._layout and region.decode() in self._layout.banks:
            field, start, length, mask = self._layout.banks[region.decode()]
            return int.from_bytes(self._in_state(field).read(start, length), "big") & mask
        return systems.bank(self._system, region.decode(), self._span)

    def video(self) -> Mapping[str, object] | None:
        match self._core.name:
            case "Nestopia":
                return video.of_nestopia(*self._fields())
            case "Gambatte":
                return {"registers": self._in_state(b"hram").read(0x140, 12)}
            case "bsnes-mercury":
                save, vram = self._memories.get("sram"), self._memories["vram"]
                return video.of_bsnes_mercury(self._take_state(), save.size if save else 0, vram.read(0, vram.size))
        hidden = systems.is_color(self._system, self._original) and "palette" not in self._memories
        return None if hidden else systems.video(self._system, self._span)

    def read_battery(self) -> list[bytes]:
        """Save memory, and the cartridge's clock."""
        save = self._memories.get("sram")
        size, both = save.size if save and save.battery else 0, b"".join(self._saved)
        return [both[:size], both[size:]]

    def write_battery(self, data: bytes) -> None:
        self._state = None
        for view in self._saved:
            view[: len(data)], data = data[: len(view)], data[len(view) :]

    def buttons(self, port: int) -> dict[str, int]:
        if port > self._system.ports:
            return {}
        named = {name.removeprefix("D-Pad "): id for name, id in self._core.buttons.get(port - 1, {}).items()}
        # Longer names are for turbo buttons, disks and the like.
        own = {name: id for name, id in named.items() if name.isalnum()}
        return (
            own if own.keys() >= {"Up", "Down"} and len(own) > len(self._system.buttons) - 2 else self._system.buttons
        )

    def set_pad(self, port: int, down: int) -> None:
        self._core.set_pad(port - 1, down)

    def run(self, unseen: int = 0) -> None:
        if self._stale:
            self._catch_up()
        self._state = None
        self._core.run(unseen)

    def reset(self) -> None:
        if self._stale:
            self._catch_up()
        self._state = None
        self._core.reset()

    def picture(self) -> bytes:
        return self._core.picture()

    def save_state(self) -> bytes:
        return self._take_state()

    def load_state(self, state: bytes) -> bool:
        self._state = None
        return self._core.load_state(state)

    def close(self) -> None:
        """Some cores write a disk or a memory card of their own only now."""
        self._memories, self._saved = {}, []
        self._core.unload()
