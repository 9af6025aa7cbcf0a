"""The files of the person's states. RetroArch saves only to the current slot, and does not tell which that is. So
all of this game's slots are moved into a folder beside them for the moment that emulua needs one."""

import glob
import zlib
from pathlib import Path

ASIDE = "states that emulua set aside"
# A file that came this soon after the folder was made is emulua's own.
_OWN_SECONDS = 15

_ZIPPED, _PLAIN, _END = b"#RZIPv\x01#", b"RASTATE", b"END \0\0\0\0"
#: The core's own state is the first block.
CORE_STATE_AT = 16


def folders(setting: str, content: Path) -> list[Path]:
    """Where states or saves may be: in the folder that is set or beside the game, and there sorted into a folder named
    after the game's, then one named after the core."""
    bases = [content.parent, *([Path(setting)] if setting else [])]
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


def set_aside(where: list[Path], name: str) -> None:
    put_back(where)
    try:
        for file in files(where, name):
            (file.parent / ASIDE).mkdir(exist_ok=True)
            file.rename(file.parent / ASIDE / file.name)
    except OSError:
        put_back(where)
        raise


def give_back(where: list[Path], name: str) -> None:
    """After `set_aside`, whatever is in a slot is emulua's."""
    try:
        for file in files(where, name):
            file.unlink()
    finally:
        put_back(where)


def unpacked(state: bytes) -> bytes | None:
    """RetroArch writes a state bit by bit, compressed or not, and reads both. None if it is not whole."""
    if state.startswith(_ZIPPED):
        at, parts = len(_ZIPPED) + 12, []
        try:
            while at < len(state):
                at, start = at + 4 + int.from_bytes(state[at : at + 4], "little"), at + 4
                parts.append(zlib.decompress(state[start:at]))
        except zlib.error:
            return None
        state = b"".join(parts)
    return state if state.startswith(_PLAIN) and state.endswith(_END) else None
