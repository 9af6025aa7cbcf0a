"""Checks that a file is a ROM, and takes one out of a zip."""

import hashlib
import zipfile
from pathlib import Path

from emulua.errors import EmuluaError
from emulua.paths import Home

HANDHELD = (".gb", ".gbc", ".sgb", ".gba")
_OTHERS = (".nes", ".fds", ".unf", ".sfc", ".smc", ".pce", ".sms", ".gg", ".sg", ".ws", ".wsc", ".md", ".gen")
_MOST_BYTES = 128 * 1024 * 1024

# What every ROM of a system has: an offset, and the bytes there.
_MARKS = {
    ".gb": (0x104, b"\xce\xed\x66\x66"),
    ".gba": (0xB2, b"\x96"),
    ".nes": (0, b"NES\x1a"),
}
_SAME_AS = {".gbc": ".gb", ".sgb": ".gb"}


def prepare(home: Home, rom: Path) -> Path:
    """The absolute path of the ROM itself."""
    rom = rom.expanduser().absolute()
    if not rom.is_file():
        raise EmuluaError(f"there is no ROM file at {rom}")
    if rom.suffix.lower() == ".zip":
        rom = _unzip(home, rom)
    suffix = rom.suffix.lower()
    with rom.open("rb") as file:
        start = file.read(0x200)
    offset, mark = _MARKS.get(_SAME_AS.get(suffix, suffix), (0, b""))
    if not start or start[offset : offset + len(mark)] != mark:
        raise EmuluaError(f"{rom.name} is not a {suffix} ROM: it is empty, or its header is wrong")
    return rom


def is_handheld(rom: Path) -> bool:
    return rom.suffix.lower() in HANDHELD


def is_known(rom: Path) -> bool:
    return rom.suffix.lower() in HANDHELD + _OTHERS


def _unzip(home: Home, archive: Path) -> Path:
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [
                member
                for member in opened.infolist()
                # macOS adds a `._name` beside each file, and `.md` is more often a read-me than a ROM.
                if is_known(name := Path(member.filename)) and not name.name.startswith(".") and name.suffix != ".md"
            ]
            if len(members) != 1:
                names = ", ".join(member.filename for member in members[:5])
                raise EmuluaError(f"{archive.name} holds {len(members)} ROMs, not one{names and ': '}{names}")
            if members[0].file_size > _MOST_BYTES:
                raise EmuluaError(f"the ROM in {archive.name} is over the limit of {_MOST_BYTES >> 20} MiB")
            data = opened.read(members[0])
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise EmuluaError(f"{archive.name} cannot be unzipped: {error}") from error
    # The archive's own name is kept, as emulators name the battery save after the file.
    rom = home.root / "roms" / hashlib.sha256(data).hexdigest()[:16] / (archive.stem + Path(members[0].filename).suffix)
    if not rom.exists() or rom.stat().st_size != len(data):
        rom.parent.mkdir(parents=True, exist_ok=True)
        rom.write_bytes(data)
    return rom
