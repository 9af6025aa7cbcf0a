"""A game's one name on every emulator: the CRC32 of its ROM without a file header, as No-Intro lists it.

Each emulator has a hash of its own, fixed when the game is loaded. mGBA's is the identity already. For the others it
is worked out from the ROM's file, and only if that file has the emulator's hash, since it may have been built again.
The answer is then noted in `identities/`, where it outlasts the file, and where machine/identity.lua finds it.
"""

import functools
import hashlib
import logging
import os
import re
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path

from emulua import roms
from emulua.link import origin
from emulua.link.messages import Card
from emulua.paths import Home

_log = logging.getLogger(__name__)

_CRC32 = re.compile("[0-9A-Fa-f]{8}")
# The names of battery copies have only this much of a hash, from its end.
_KEY_DIGITS = 12
# Mesen and BizHawk each put a sign between an archive and the member that they run.
_MEMBER = re.compile(r"(?<=\.zip)[\x01|].*", re.IGNORECASE | re.DOTALL)


def of_card(home: Home, card: Card) -> str | None:
    return find(home, card.rom_hash, file_of(card))


def file_of(card: Card) -> str | None:
    return card.rom_copy or card.rom_path


def find(home: Home, rom_hash: str | None, *files: str | None) -> str | None:
    """The identity behind an emulator's hash, or the end of one, if it is known or one of the files has that hash."""
    if not (rom_hash and rom_hash.isascii() and rom_hash.isalnum()):
        return None
    if _CRC32.fullmatch(rom_hash):
        return rom_hash.upper()
    key = rom_hash.lower()[-_KEY_DIGITS:]
    if noted := _read_note(home, key):
        return noted
    for file in (_MEMBER.sub("", file) for file in files if file):
        if found := _from_file(Path(file), origin.stamp(file), key):
            _write_note(home, key, found)
            return found
    return None


def _candidates(file: Path) -> Iterator[tuple[str, bytes]]:
    if file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as archive:
            room = roms.MOST_BYTES
            for member in archive.infolist():
                if member.file_size <= room:
                    room -= member.file_size
                    yield member.filename, archive.read(member)
    elif not roms.is_disc(file) and file.stat().st_size <= roms.MOST_BYTES:
        yield file.name, file.read_bytes()


@functools.lru_cache(maxsize=64)
def _from_file(file: Path, stamp: str, key: str) -> str | None:
    """`stamp` is for the cache, which keeps each call from reading a file that does not fit."""
    try:
        for name, data in _candidates(file) if file.is_file() else ():
            rom = roms.without_header(name, data)
            hashes = (
                hashlib.new(kind, part, usedforsecurity=False) for kind in ("sha1", "md5") for part in (data, rom)
            )
            if any(each.hexdigest().endswith(key) for each in hashes):
                return roms.fingerprint(Path(name), data)
    except roms.UNZIP_ERRORS as error:
        _log.info("cannot read %s for its identity: %s", file, error)
    _log.info("%s holds no ROM whose hash ends in %s", file, key)
    return None


def _read_note(home: Home, key: str) -> str | None:
    try:
        with open(f"{home.identities}/{key}", "rb") as file:
            noted = file.read().decode("latin-1")
    except OSError as error:
        _log.debug("no identity is noted for %s: %s", key, error)
        return None
    return noted if _CRC32.fullmatch(noted) else None


def _write_note(home: Home, key: str, identity: str) -> None:
    partial = home.identities / f"{key}.{os.getpid()}-{threading.get_ident()}"
    try:
        home.identities.mkdir(mode=0o700, exist_ok=True)
        partial.write_text(identity, "ascii")
        partial.replace(home.identities / key)
    except OSError as error:
        _log.info("cannot note an identity: %s", error)
