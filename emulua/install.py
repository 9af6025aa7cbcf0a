"""Puts the bridges in a folder whose path outlasts upgrades and virtual environments."""

import locale
from collections.abc import Iterator
from pathlib import Path

from emulua.paths import BRIDGES, Home


def _differing(home: Home) -> Iterator[tuple[Path, bytes]]:
    wanted = {path.relative_to(BRIDGES): path.read_bytes() for path in BRIDGES.rglob("*") if path.is_file()}
    # The bridge tries each line: Lua on Windows wants the code page, unless its program asks for UTF-8.
    spellings = (str(home.root).encode(encoding, "replace") for encoding in ("utf-8", locale.getencoding()))
    wanted[Path("emulua", "home.txt")] = b"\n".join(spellings)
    for name, content in wanted.items():
        target = home.bridges / name
        if not target.exists() or target.read_bytes() != content:
            yield target, content


def is_current(home: Home) -> bool:
    return next(_differing(home), None) is None


def bridges(home: Home) -> None:
    """Only what differs is written, because Mesen restarts a script whose file changes."""
    for target, content in _differing(home):
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        target.write_bytes(content)
