"""On Windows, Lua opens files by names in the system's code page, which lacks most letters."""

import codecs
import ctypes
import sys
from contextlib import suppress
from pathlib import Path

#: Of the names that Lua takes.
ENCODING = "mbcs" if sys.platform == "win32" else sys.getfilesystemencoding()


def _fits(path: Path) -> bool:
    return sys.platform != "win32" or str(path).encode(ENCODING, "replace").decode(ENCODING) == str(path)


def reachable(path: Path) -> Path | None:
    """This path, which must exist, as Lua can open it: if need be, by its short names. A drive may have none."""
    if sys.platform == "win32" and not _fits(path):
        short = ctypes.create_unicode_buffer(32768)
        ctypes.WinDLL("kernel32").GetShortPathNameW(str(path), short, len(short))
        return Path(short.value) if short.value and _fits(Path(short.value)) else None
    return path


def for_lua(path: Path) -> bytes:
    errors = "replace" if sys.platform == "win32" else "surrogateescape"
    return str(reachable(path) or path).encode(ENCODING, errors)


def table() -> bytes:
    """A line for each character beyond ASCII: its UTF-8, a space, and its bytes in the code page."""
    rows = {}
    for first in range(0x80, 0x100):
        is_lead = not codecs.getincrementaldecoder(ENCODING)("ignore").decode(bytes([first]))
        for spelt in [bytes([first, second]) for second in range(0x40, 0x100)] if is_lead else [bytes([first])]:
            with suppress(UnicodeError):
                character = spelt.decode(ENCODING)
                rows[character] = character.encode() + b" " + character.encode(ENCODING) + b"\n"
    return b"".join(rows.values())
