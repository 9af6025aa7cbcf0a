"""Runs journalled calls again, and compares what they give."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path

from emulua.api import Emulator
from emulua.errors import EmuluaError
from emulua.journal.reader import Entry, Journal
from emulua.messages import Card, Request
from emulua.result import Result

_CONTEXT = 60


def require_same_rom(entry: Entry, card: Card) -> None:
    hashes = {card.rom_hash}
    if card.rom_path and Path(card.rom_path).is_file():  # Each emulator has a hash of its own.
        data = Path(card.rom_path).read_bytes()
        hashes |= {f"{zlib.crc32(data):08X}", hashlib.sha1(data).hexdigest().upper()}
    if entry.rom_hash not in hashes:
        raise EmuluaError(
            f"#{entry.seq} was made with {entry.rom} ({entry.rom_hash}) on {entry.kind}, but {card.id} has "
            f"{card.rom} ({card.rom_hash}); add --any-rom if a different ROM is what you want"
        )


def run_again(emulator: Emulator, entry: Entry, any_rom: bool) -> Result:
    # The description stays the same, because it is the label of the call's callbacks.
    request = Request(entry.code, entry.description, entry.timeout_ms, roomy=entry.roomy, any_rom=any_rom)
    return emulator.send(request)


@contextmanager
def game_put_back(emulator: Emulator) -> Iterator[None]:
    """A check rewinds the game, so on somebody's own emulator it must leave no trace."""
    checkpoint = emulator.snapshot()
    before = {callback["id"] for callback in emulator.service("mcp.callbacks()")}
    try:
        yield
    finally:
        after = {callback["id"] for callback in emulator.service("mcp.callbacks()")}
        emulator.service(" ".join(f"mcp.clear({added})" for added in after - before))
        emulator.restore(checkpoint, hold=False)


def _first_difference(what: str, recorded: str, now: str) -> str:
    at = next(index for index, (a, b) in enumerate(zip_longest(recorded, now)) if a != b)
    start = max(at - _CONTEXT, 0)

    def excerpt(text: str) -> str:
        return "..." * bool(start) + text[start : at + _CONTEXT].replace("\n", "\\n") or "(nothing)"

    return f"{what}\n  recorded: {excerpt(recorded)}\n  now:      {excerpt(now)}"


def difference(journal: Journal, entry: Entry, result: Result) -> str | None:
    """The first way in which a result is not the recorded one."""
    if entry.outcome in ("unknown", None):
        return None
    if result.outcome != entry.outcome:
        return _first_difference("the outcome", f"{entry.outcome}: {entry.text}", f"{result.outcome}: {result.text}")
    if entry.outcome == "stopped":
        return None
    # An error's traceback names calls by number, and a replay's calls have new ones.
    recorded, now = (text if result.ok else text.partition("\n")[0] for text in (entry.text, result.text))
    if recorded != now:
        return _first_difference("the value" if result.ok else "the error", recorded, now)
    if entry.digest and entry.digest != result.digest():
        return "the value, past the part that is shown"
    if entry.output != result.output:
        return _first_difference("the printed lines", entry.output, result.output)
    if len(entry.pictures) != len(result.pictures):
        return f"the number of screenshots: {len(entry.pictures)} recorded, {len(result.pictures)} now"
    for number, (name, png) in enumerate(zip(entry.pictures, result.pictures, strict=True), 1):
        if journal.read_file(name) != png and journal.fingerprint(name) != result.fingerprints[number - 1]:
            return f"screenshot {number}; `emulua log {entry.seq}` and `emulua log {result.seq}` have the two"
    return None
