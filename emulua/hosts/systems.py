"""What libretro's cores show of each system, for the two hosts that run them. Names are those of consoles/."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from emulua import roms
from emulua.hosts.memory import Memory, joined

Spans = tuple[tuple[int, int], ...]

#: The buttons of libretro's pad, by id.
PAD = ("B", "Y", "Select", "Start", "Up", "Down", "Left", "Right", "A", "X", "L", "R", "L2", "R2", "L3", "R3")


def _pad(names: str, **renamed: str) -> dict[str, int]:
    buttons = {name: PAD.index(name) for name in ["Up", "Down", "Left", "Right", *names.split()]}
    return buttons | {name: PAD.index(button) for name, button in renamed.items()}


@dataclass(frozen=True)
class System:
    id: str
    suffixes: str = ""
    #: Without `_libretro`, the best first.
    cores: str = ""
    #: The region that a core calls system RAM, and its usual size.
    work: str = "RAM"
    work_size: int = 0
    bus_size: int | None = None
    buttons: dict[str, int] = field(default_factory=lambda: _pad(" ".join(PAD)))
    ports: int = 2
    #: Where a core's memory map has each region: addresses and sizes. Only the first of each must be there.
    mapped: dict[str, Spans] = field(default_factory=dict)
    #: Where it has save memory, and the registers that select each region's bank, with their masks.
    save_address: int | None = None
    bank_registers: dict[str, tuple[int, int]] = field(default_factory=dict)
    swaps_ram: bool = False
    #: Where it has the video registers, and how many.
    video: tuple[int, int] | None = None


_SEGA = "genesis_plus_gx picodrive gearsystem smsplus"
_SEGA_PAD = {"B1": "B", "B2": "A"}
SYSTEMS = (
    System("NES", ".nes .fds .unf", "nestopia fceumm mesen quicknes", "ram", 0x800, 1 << 16, _pad("A B Select Start")),
    System(
        "SNES",
        ".sfc .smc",
        "snes9x bsnes_mercury_performance bsnes_mercury_balanced bsnes_mercury_accuracy snes9x2010",
        "wram",
        0x20000,
        1 << 24,
        _pad("A B X Y L R Select Start"),
    ),
    System(
        "GB",
        ".gb .gbc .sgb",
        "gambatte mgba gearboy sameboy",
        "wram",
        0x2000,
        1 << 16,
        _pad("A B Select Start"),
        ports=1,
        mapped={
            "wram": ((0xC000, 0x1000), (0xD000, 0x1000), (0x10000, 0x6000)),
            "vram": ((0x8000, 0x2000),),
            "oam": ((0xFE00, 0xA0),),
            "hram": ((0xFF80, 0x7F),),
        },
        save_address=0xA000,
        bank_registers={"wram": (0xFF70, 7)},
        video=(0xFF40, 12),
    ),
    System(
        "GBA",
        ".gba",
        "mgba vbam vba_next gpsp",
        "ewram",
        0x40000,
        None,
        _pad("A B L R Select Start"),
        ports=1,
        mapped={
            "ewram": ((0x2000000, 0x40000),),
            "iwram": ((0x3000000, 0x8000),),
            "palette": ((0x5000000, 0x400),),
            "vram": ((0x6000000, 0x18000),),
            "oam": ((0x7000000, 0x400),),
        },
        save_address=0xE000000,
        video=(0x4000000, 0x4C),
    ),
    System(
        "GEN",
        ".md .gen",
        "genesis_plus_gx picodrive",
        "ram",
        0x10000,
        1 << 24,
        _pad("B Start", A="Y", C="A", X="L", Y="X", Z="R", Mode="Select"),
        swaps_ram=True,
    ),
    System("SMS", ".sms .sg", _SEGA, "ram", 0x2000, 1 << 16, _pad("", Pause="Start", **_SEGA_PAD)),
    System("GG", ".gg", _SEGA, "ram", 0x2000, 1 << 16, _pad("Start", **_SEGA_PAD), ports=1),
    System(
        "PCE",
        ".pce",
        "mednafen_pce_fast mednafen_pce",
        "ram",
        0x2000,
        1 << 16,
        _pad("Select", I="A", II="B", Run="Start"),
    ),
    System("A26", ".a26", "stella stella2014", "ram", 0x80, 1 << 16, _pad("Select", Button="B", Reset="Start")),
    System("WSWAN", ".ws .wsc", "mednafen_wswan", ports=1),
    System(
        "PSX",
        "",
        "mednafen_psx mednafen_psx_hw swanstation pcsx_rearmed",
        "ram",
        0x200000,
        None,
        _pad("Select Start L2 R2", Cross="B", Circle="A", Square="Y", Triangle="X", L1="L", R1="R"),
    ),
)


def core_name(core: Path) -> str:
    return core.stem.partition("_libretro")[0]


def find(rom: Path, core: Path | None = None) -> System:
    """A disc's suffix tells nothing, but its core may."""
    by_suffix = [system for system in SYSTEMS if rom.suffix.lower() in system.suffixes.split()]
    by_core = [system for system in SYSTEMS if core and core_name(core) in system.cores.split()]
    return (by_suffix or (by_core if len(by_core) == 1 else [System("unknown")]))[0]


def mapped(system: System, span: Callable[[int, int], Memory | None], work_size: int) -> dict[str, Memory]:
    """The regions that a memory map has. `span` gives so many bytes at an address, if they are there."""
    found = {}
    for name, spans in system.mapped.items():
        parts: list[Memory] = []
        for address, size in spans:
            whole = name == system.work and sum(part.size for part in parts) >= work_size
            if whole or not (part := span(address, size)):
                break
            parts.append(part)
        if parts:
            found[name] = joined(parts)
    return found


_INES, _INES_HEADER, _TRAINER = b"NES\x1a", 16, 512
_COLOR_FLAG, _COLOR_RAM = 0x143, 0x8000


def is_color(system: System, rom: bytes) -> bool:
    return system.id == "GB" and rom[_COLOR_FLAG : _COLOR_FLAG + 1] >= b"\x80"


def work_size(system: System, rom: bytes) -> int:
    return _COLOR_RAM if is_color(system, rom) else system.work_size


def rom_regions(name: str, file: Memory) -> dict[str, Memory]:
    """The regions that lie in a ROM's file."""
    data = file.read(0, file.size)
    start = len(data) - len(roms.without_header(name, data))
    if not (data.startswith(_INES) and len(data) > _INES_HEADER):
        return {"rom": file.part(start, len(data) - start)}
    start += _TRAINER * bool(data[6] & 4)
    high = data[9] if data[7] & 0x0C == 8 else 0  # NES 2.0
    regions = {}
    for region, size in {"rom": (data[4] | (high & 15) << 8) << 14, "chr": (data[5] | high >> 4 << 8) << 13}.items():
        if (size := min(size, len(data) - start)) > 0:
            regions[region], start = file.part(start, size), start + size
    return regions


def in_fixed_rom(file: bytes, address: int, rom: Memory | None) -> int | None:
    """The offset, for an NES cartridge that shows all of its program at once: NROM or CNROM."""
    fixed = file.startswith(_INES) and len(file) > _INES_HEADER and file[6] >> 4 | file[7] & 0xF0 in (0, 3)
    return (address - 0x8000) % rom.size if fixed and rom and address >= 0x8000 else None


def video(system: System, span: Callable[[int, int], Memory | None]) -> dict[str, bytes] | None:
    """As `adapter.video` gives it, if the memory map has the registers."""
    registers = system.video and span(*system.video)
    return {"registers": registers.read(0, registers.size)} if registers else None


def bank(system: System, region: str, span: Callable[[int, int], Memory | None]) -> int | None:
    """The one that is selected, if the memory map has its register."""
    address, mask = system.bank_registers.get(region, (0, 0))
    register = span(address, 1) if mask else None
    return register.read(0, 1)[0] & mask if register else None
