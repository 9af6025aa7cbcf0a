"""Checks that a file is a ROM, and makes the copy that a launched emulator runs on."""

import hashlib
import lzma
import os
import shutil
import zipfile
import zlib
from pathlib import Path

from emulua.errors import EmuluaError

HANDHELD = (".gb", ".gbc", ".sgb", ".gba")
_OTHERS = (".nes", ".fds", ".unf", ".sfc", ".smc", ".pce", ".sms", ".gg", ".sg", ".ws", ".wsc", ".md", ".gen", ".a26")
_DISCS = (".cue", ".ccd", ".mds", ".toc", ".gdi", ".m3u", ".iso", ".chd", ".xml")
# What emulators load by themselves from beside a ROM: patches, and debug information.
_COMPANIONS = (".ips", ".bps", ".ups", ".dbg", ".mlb", ".sym", ".fns", ".cdb", ".elf")
MOST_BYTES = 128 * 1024 * 1024
UNZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)

# What every ROM of a system has: an offset, and the bytes there.
_MARKS = {
    ".gb": (0x104, b"\xce\xed\x66\x66"),
    ".gba": (0xB2, b"\x96"),
    ".nes": (0, b"NES\x1a"),
}
_SAME_AS = {".gbc": ".gb", ".sgb": ".gb"}
_HEADER_BYTES = {b"NES\x1a": 16, b"FDS\x1a": 16, b"LYNX": 64, b"\x01ATARI7800": 128, b"\x03ATARI7800": 128}
# A copier's header has no mark, and shows only in the file's size.
_COPIER_BYTES, _COPIED = 512, (".sfc", ".smc", ".swc", ".fig", ".pce", ".sms", ".gg")


def locate(rom: Path) -> Path:
    if "\0" in str(rom):
        raise EmuluaError("the ROM's path holds a NUL character")
    rom = Path(os.path.abspath(os.path.expanduser(rom)))
    if not rom.is_file():
        raise EmuluaError(f"there is no ROM file at {rom}")
    return rom


def read(rom: Path) -> tuple[str, bytes | None]:
    """The name and content of the ROM itself. A disc has none: it is too large, or in several files."""
    if rom.suffix.lower() == ".zip":
        name, data = _unzip(rom)
    elif is_disc(rom) or (not is_known(rom) and rom.stat().st_size > MOST_BYTES):
        return rom.name, None
    elif rom.stat().st_size > MOST_BYTES:
        raise EmuluaError(f"{rom.name} is over the limit of {MOST_BYTES >> 20} MiB")
    else:
        name, data = rom.name, rom.read_bytes()
    suffix = Path(name).suffix.lower()
    offset, mark = _MARKS.get(_SAME_AS.get(suffix, suffix), (0, b""))
    if not data or data[offset : offset + len(mark)] != mark:
        raise EmuluaError(f"{name} is not a {suffix} ROM: it is empty, or its header is wrong")
    return name, data


def copy(rom: Path, data: bytes, target: Path) -> None:
    """Emulators map the file or read it again at a reset, so a new build must not replace it under them."""
    target.write_bytes(data)
    for suffix in _COMPANIONS:
        if rom.with_suffix(suffix).is_file():
            shutil.copyfile(rom.with_suffix(suffix), target.with_suffix(suffix))


def without_header(name: str, data: bytes) -> bytes:
    copier = Path(name).suffix.lower() in _COPIED and len(data) % 1024 == _COPIER_BYTES
    return data[next((size for mark, size in _HEADER_BYTES.items() if data.startswith(mark)), _COPIER_BYTES * copier) :]


def fingerprint(rom: Path, data: bytes) -> str:
    """A ROM's identity. A disc, of which there is no `data`, gets a longer mark that only its name decides."""
    if data:
        return f"{zlib.crc32(without_header(rom.name, data)):08X}"
    return hashlib.sha256(os.fsencode(rom.name)).hexdigest()[:16].upper()


def is_handheld(rom: Path) -> bool:
    return rom.suffix.lower() in HANDHELD


def is_disc(rom: Path) -> bool:
    return rom.suffix.lower() in _DISCS


def is_known(rom: Path) -> bool:
    return rom.suffix.lower() in HANDHELD + _OTHERS


def _unzip(archive: Path) -> tuple[str, bytes]:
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
            if members[0].file_size > MOST_BYTES:
                raise EmuluaError(f"the ROM in {archive.name} is over the limit of {MOST_BYTES >> 20} MiB")
            data = opened.read(members[0])
    except UNZIP_ERRORS as error:
        raise EmuluaError(f"{archive.name} cannot be unzipped: {str(error) or 'it ends early'}") from error
    # The archive's own name is kept, as emulators name the battery save after the file.
    return archive.stem + Path(members[0].filename).suffix, data
