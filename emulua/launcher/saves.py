"""The save that a launched emulator starts with. The bridge writes it back; docs/saves.md has the rules."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from emulua.paths import Home


def mark(rom: Path) -> str:
    """Stands for a ROM's path, so that a new build there has the same save, as it has in any emulator."""
    return hashlib.sha256(bytes(rom)).hexdigest()[:8]


def _read(path: Path | None) -> bytes:
    return path.read_bytes() if path and path.is_file() else b""


@dataclass
class Start:
    """`name` is that of the game's files in `saves/launched`."""

    home: Home
    name: str
    content: bytes
    _persons: str

    def taken(self) -> None:
        """The emulator runs, so the next launch goes on from what this one saves."""
        (self.home.launched_saves / f"{self.name}.next").unlink(missing_ok=True)
        if self._persons:
            (self.home.launched_saves / f"{self.name}.seen").write_text(self._persons, "ascii")


def choose(home: Home, kind: str, rom: Path, persons_file: Path | None) -> Start:
    """A copy that was put back; else the person's own save, if it is new to emulua; else the last launch's."""
    name = f"{re.sub('[^a-z0-9]+', '-', rom.stem.lower()).strip('-')[:40]}-{mark(rom)}-{kind}"
    put_back, kept, seen = (_read(home.launched_saves / f"{name}.{suffix}") for suffix in ("next", "sav", "seen"))
    persons = _read(persons_file)
    digest = hashlib.sha256(persons).hexdigest() if persons else ""
    return Start(home, name, put_back or (persons if digest.encode() != seen else b"") or kept or persons, digest)
