"""Lua source as people and models hand it over, and text going into Lua source or a terminal."""

import re

from emulua.errors import EmuluaError

MAX_CODE_BYTES = 4 * 1024 * 1024

_OPENING_FENCE = re.compile(r"\A(\s*)(`{3,}|~{3,})[ \t]*\w*[ \t]*(?=\n)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def clean(code: str) -> str:
    """Drop a byte-order mark, a shebang and a Markdown fence, keeping every line at its number."""
    try:
        size = len(code.encode())
    except UnicodeEncodeError as error:
        raise EmuluaError(f"the code is not valid Unicode at character {error.start}") from error
    if size > MAX_CODE_BYTES:
        raise EmuluaError(
            f"the code has {size} bytes, over the limit of {MAX_CODE_BYTES}; "
            "put data in the work folder and read it with mcp.load"
        )
    code = code.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if code.startswith("#!"):
        code = "--" + code
    fence = _OPENING_FENCE.match(code)
    if fence and code.rstrip().endswith(fence[2]):
        code = fence[1] + code.rstrip()[fence.end() : -len(fence[2])]
    return code


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise EmuluaError(f"{name} is not UTF-8 (see byte {error.start}); save it as UTF-8") from error


def lua_string(text: str) -> str:
    """A Lua literal that holds exactly this text."""
    return '"' + re.sub(r'[\x00-\x1f\x7f"\\]', lambda match: f"\\{ord(match[0]):03d}", text) + '"'


def printable(text: str) -> str:
    """Text that cannot steer a terminal, and that any UTF-8 encoder takes."""
    text = text.encode(errors="backslashreplace").decode().replace("\r\n", "\n")
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02X}", text)


def one_line(text: str, limit: int = 200) -> str:
    return printable(" ".join(text[: limit * 4].split()))[:limit]
