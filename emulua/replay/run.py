"""Runs journalled calls again, and compares what they give."""

from dataclasses import dataclass, replace
from itertools import zip_longest

from emulua import identity
from emulua.api import Emulator
from emulua.errors import EmuluaError
from emulua.journal.reader import Entry, Journal
from emulua.link.messages import MOST_VALUES_BYTES, Card, Request
from emulua.paths import Home
from emulua.result import Result

_CONTEXT = 60


def require_same_rom(home: Home, entry: Entry, card: Card) -> None:
    # An entry of an earlier release has only its emulator's hash.
    recorded = entry.identity or identity.find(home, entry.rom_hash, identity.file_of(card), entry.rom_path)
    now = identity.of_card(home, card)
    if entry.rom_hash != card.rom_hash and not (recorded and recorded == now):
        raise EmuluaError(
            f"#{entry.seq} was made with {entry.rom} ({recorded or entry.rom_hash}) on {entry.kind}, but {card.id} has "
            f"{card.rom} ({now or card.rom_hash}); add --any-rom if a different ROM is what you want"
        )


def run_again(emulator: Emulator, entry: Entry, any_rom: bool) -> Result:
    # The description stays the same, because it is the label of the call's callbacks.
    request = Request(entry.code, entry.description, entry.timeout_ms, MOST_VALUES_BYTES, entry.roomy)
    return emulator.send(replace(request, any_rom=any_rom, script=entry.script, replays=entry.seq))


def _first_difference(what: str, recorded: str, now: str) -> str:
    at = next(index for index, (a, b) in enumerate(zip_longest(recorded, now)) if a != b)
    start = max(at - _CONTEXT, 0)

    def excerpt(text: str) -> str:
        shown = text[start : at + _CONTEXT].replace("\n", "\\n")
        return "..." * bool(start) + shown + "..." * (len(text) > at + _CONTEXT) or "(nothing)"

    return f"{what}\n  recorded: {excerpt(recorded)}\n  now:      {excerpt(now)}"


@dataclass
class Difference:
    text: str
    #: It lies in a screenshot, which the emulator's settings have a part in.
    in_picture: bool = False


def _whole_part(recorded: str, now: str) -> tuple[str, str]:
    """Of two texts that were cut, as much as both have, without the line that says so."""
    recorded, now = recorded.rpartition("\n")[0], now.rpartition("\n")[0]
    return recorded[: len(now)], now[: len(recorded)]


def _text_difference(entry: Entry, result: Result) -> str | None:
    if result.outcome != entry.outcome:
        return _first_difference("the outcome", f"{entry.outcome}: {entry.text}", f"{result.outcome}: {result.text}")
    if entry.outcome == "stopped":
        return None
    # An error's traceback names calls by number, and a replay's calls have new ones.
    recorded, now = (text if result.ok else text.partition("\n")[0] for text in (entry.text, result.text))
    if result.ok and result.reply.cut and (entry.cut or entry.digest):
        recorded, now = _whole_part(recorded, now)
    if recorded != now:
        return _first_difference("the value" if result.ok else "the error", recorded, now)
    if entry.digest and entry.digest != result.digest():
        return "the value, past the part that is shown"
    if entry.output != result.output:
        return _first_difference("the printed lines", entry.output, result.output)
    if entry.output_digest and entry.output_digest != result.reply.output_digest:
        return "the printed lines, past the part that is shown"
    if len(entry.pictures) != len(result.pictures):
        return f"the number of screenshots: {len(entry.pictures)} recorded, {len(result.pictures)} now"
    return None


def difference(journal: Journal, entry: Entry, result: Result) -> Difference | None:
    """The first way in which a result is not the recorded one."""
    if entry.outcome in ("unknown", None):
        return None
    if text := _text_difference(entry, result):
        return Difference(text)
    pictures = zip(entry.pictures, result.pictures, strict=True) if entry.outcome != "stopped" else ()
    for number, (name, png) in enumerate(pictures, 1):
        if journal.read_file(name) != png and journal.fingerprint(name) != result.fingerprints[number - 1]:
            where = f"`emulua log {entry.seq}` and `emulua log {result.seq}` have the two"
            return Difference(f"screenshot {number}; {where}", in_picture=True)
    return None
