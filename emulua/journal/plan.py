"""What it takes to run journalled calls again exactly, for `replay` and for exported tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from emulua.errors import EmuluaError
from emulua.journal.reader import Entry, Journal


@dataclass
class Restore:
    """Go back to where a hold began."""

    checkpoint: bytes


@dataclass
class Run:
    entry: Entry
    #: Not asked for, but it lies between the checkpoint and a call that was.
    leading_up: bool = False


@dataclass
class Caveat:
    """Why what follows may not be exact."""

    text: str


Step = Restore | Run | Caveat


def select(journal: Journal, first: int, last: int) -> tuple[list[Entry], list[Caveat]]:
    """The calls of a range that belong together: those made to the first one's game and kind of emulator."""
    entries = journal.between(first, last)
    if not entries:
        which = f"#{first}" if first == last else f"from #{first} to #{last}"
        raise EmuluaError(f"the journal has no call {which}; its last is #{journal.last_seq()}")
    if len(entries) > 1:
        entries = [entry for entry in entries if entry.outcome != "did_not_run"] or entries
    kept = [entry for entry in entries if (entry.kind, entry.rom_hash) == (entries[0].kind, entries[0].rom_hash)]
    others = len(entries) - len(kept)
    return kept, [Caveat(f"{others} call(s) to another game or emulator are left out")] * bool(others)


def exactly(journal: Journal, entries: list[Entry]) -> Iterator[Step]:
    stretch: int | None = None
    was_free = False
    for entry in entries:
        if entry.stretch is None and not was_free and entry.outcome != "did_not_run":
            yield Caveat(f"the game ran freely before #{entry.seq}, so it cannot be replayed exactly")
        elif entry.stretch is not None and entry.stretch != stretch:
            yield from _lead_up(journal, entry, [other for other in entries if other.stretch == entry.stretch])
        if entry.outcome in ("stopped", "unknown", None):
            yield Caveat(f"#{entry.seq} did not run to its end, so it may stop at another point")
        stretch, was_free = entry.stretch, entry.stretch is None
        yield Run(entry)


def _lead_up(journal: Journal, entry: Entry, asked: list[Entry]) -> Iterator[Step]:
    assert entry.stretch is not None
    before = [other for other in journal.between(entry.stretch, entry.seq) if other.stretch == entry.stretch]
    start = before[0]
    checkpoint = journal.checkpoint(start)
    if not (checkpoint and start.checkpoint):
        yield Caveat(f"the journal lacks the checkpoint of #{entry.stretch}, where this hold began")
        return
    used = {word for other in before + asked for word in re.findall(r"\w+", other.code)}
    if missing := sorted(used.intersection(start.checkpoint["globals"])):
        yield Caveat(f"these globals were set before #{start.seq}, and are not restored: {', '.join(missing)}")
    if start.checkpoint["callbacks"]:
        yield Caveat(f"{start.checkpoint['callbacks']} callback(s) from before #{start.seq} are not restored")
    yield Restore(checkpoint)
    yield from (Run(other, leading_up=True) for other in before[:-1])
