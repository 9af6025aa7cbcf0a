"""The files of the person's states. RetroArch saves only to the current slot, and does not tell which that is. So
all of this game's slots are moved into a folder beside them for the moment that emulua needs one."""

import glob
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ASIDE = "states that emulua set aside"
# A file that came this soon after the folder was made is emulua's own.
_OWN_SECONDS = 15

_ZIPPED, _PLAIN, _END = b"#RZIPv\x01#", b"RASTATE", b"END \0\0\0\0"


def folders(bases: list[Path], content: Path) -> list[Path]:
    """Its settings may sort states into a folder named after the game's, then one named after the core."""
    tops = [top for base in bases for top in (base, base / content.parent.name) if top.is_dir()]
    below = (folder for top in tops for folder in top.iterdir() if folder.name != ASIDE and folder.is_dir())
    return list(dict.fromkeys(folder.resolve() for folder in (*tops, *below)))


def files(where: list[Path], name: str) -> list[Path]:
    """With their thumbnails. The automatic state is no slot."""
    found = (file for folder in where for file in folder.glob(f"{glob.escape(name)}.state*"))
    return [file for file in found if ".auto" not in file.name.removeprefix(name)]


def put_back(where: list[Path]) -> None:
    """Also for a side process that was killed; the person may have saved to a slot again since."""
    for aside in filter(Path.is_dir, (folder / ASIDE for folder in where)):
        made = aside.stat().st_mtime
        for file in list(aside.iterdir()):
            slot = aside.parent / file.name
            taken = slot.exists() and slot.stat().st_mtime > made + _OWN_SECONDS
            file.replace(slot.with_name(f"earlier {int(made)} {slot.name}") if taken else slot)
        aside.rmdir()


@contextmanager
def set_aside(where: list[Path], name: str) -> Iterator[None]:
    put_back(where)
    try:
        for file in files(where, name):
            (file.parent / ASIDE).mkdir(exist_ok=True)
            file.rename(file.parent / ASIDE / file.name)
        try:
            yield
        finally:
            for file in files(where, name):
                file.unlink()
    finally:
        put_back(where)


def is_whole(state: bytes) -> bool:
    """RetroArch writes a state bit by bit, compressed or not."""
    if not state.startswith(_ZIPPED):
        return state.startswith(_PLAIN) and state.endswith(_END)
    try:
        at, (left,) = 20, struct.unpack_from("<Q", state, 12)
        while left > 0:
            (size,) = struct.unpack_from("<I", state, at)
            at, left = at + 4 + size, left - len(zlib.decompress(state[at + 4 : at + 4 + size]))
    except (struct.error, zlib.error):
        return False
    return True
