"""Checks that a file is a ROM, and makes the copy that a launched emulator runs on."""

import hashlib
import logging
import lzma
import os
import shutil
import stat
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from emulua.errors import EmuluaError

_log = logging.getLogger(__name__)

HANDHELD = (".gb", ".gbc", ".sgb", ".gba")
_OTHERS = (".nes", ".fds", ".unf", ".sfc", ".smc", ".pce", ".sms", ".gg", ".sg", ".ws", ".wsc", ".md", ".gen", ".a26")
_DISCS = (".cue", ".ccd", ".mds", ".toc", ".gdi", ".m3u", ".iso", ".chd", ".xml")
# What emulators load by themselves from beside a ROM: patches, and debug information.
_PATCHES, _DEBUG_FILES = (".ips", ".bps", ".ups"), (".dbg", ".mlb", ".sym", ".fns", ".cdb", ".elf")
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
    with suppress(FileNotFoundError, NotADirectoryError):  # Any other error names its cause.
        if stat.S_ISREG(rom.stat().st_mode):
            return rom
    raise EmuluaError(f"there is no ROM file at {rom}")


def read(rom: Path) -> tuple[str, bytes | None]:
    """The name and content of the ROM itself. A disc has none: it is too large, or in several files."""
    if rom.suffix.lower() == ".zip":
        name, data = unzip(rom)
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
    for suffix in _PATCHES + _DEBUG_FILES:
        try:
            if rom.with_suffix(suffix).is_file():
                shutil.copyfile(rom.with_suffix(suffix), target.with_suffix(suffix))
        except OSError as error:
            if suffix in _PATCHES:
                raise
            _log.info("a debug file is left behind: %r", error)


def _least_bytes(name: str, data: bytes) -> int:
    """How long a ROM is by its own header; 0 if that does not say."""
    suffix = Path(name).suffix.lower()
    match _SAME_AS.get(suffix, suffix):
        case ".gb":
            return 0x8000 << (data[0x148] if len(data) > 0x148 and data[0x148] <= 8 else 0)
        case ".gba":
            return 0xC0
        case ".nes" if len(data) < 16:
            return 16
        case ".nes" if not (data[7] & 0x0C == 8 and data[9]):  # NES 2.0 has other ways to give a large size.
            return 16 + 512 * bool(data[6] & 4) + data[4] * 0x4000 + data[5] * 0x2000
        case ".sfc" | ".smc":
            rom = without_header(name, data)
            for header in (rom[0x7FC0:0x7FE0], rom[0xFFC0:0xFFE0]):
                if len(header) == 32 and header[28] ^ header[30] == header[29] ^ header[31] == 0xFF and header[23] < 14:
                    return max(0x8000, (512 << header[23]) + 1)  # The size is rounded up to a power of two.
            return 0x8000
        case ".md" | ".gen" if data[0x100:0x104] == b"SEGA":
            return int.from_bytes(data[0x1A4:0x1A8])
    return 0


def lack(name: str, data: bytes, earlier: bytes) -> str | None:
    """Why a new build seems to end early. A project whose earlier build was short too does not pad its ROM."""
    least = _least_bytes(name, data)
    if len(data) < least and len(earlier) >= _least_bytes(name, earlier):
        return f"it has {len(data)} bytes, and should have at least {least}"
    if earlier.startswith(data) and earlier[len(data) :].strip(b"\0\xff"):
        return f"it is the first {len(data)} bytes of the old build"
    return None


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


def unzip(archive: Path, content: BinaryIO | None = None) -> tuple[str, bytes]:
    try:
        with zipfile.ZipFile(content or archive) as opened:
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
