"""What it takes to run journalled calls again exactly, for `replay` and for exported tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from emulua.errors import EmuluaError
from emulua.journal.reader import Entry, Journal


@dataclass
class Restore:
    """Go back to where a hold began."""

    checkpoint: bytes


@dataclass
class Provide:
    """The next call loads this state, whose name may stand for another by now."""

    state: bytes


@dataclass
class Run:
    entry: Entry
    #: Not asked for, but it lies between the checkpoint and a call that was.
    leading_up: bool = False


@dataclass
class Reload:
    """The emulator was reloaded before this call, so nothing is left of the earlier ones."""

    entry: Entry


@dataclass
class Caveat:
    """Why what follows may not be exact."""

    text: str


Step = Restore | Provide | Run | Reload | Caveat


def select(journal: Journal, first: int, last: int) -> tuple[list[Entry], list[Caveat]]:
    """The calls of a range that belong together: those made to the first one's game and kind of emulator."""
    entries = journal.between(first, last)
    if not entries:
        which = f"#{first}" if first == last else f"from #{first} to #{last}"
        last = journal.last_seq()
        raise EmuluaError(f"the journal has no call {which}; " + (f"its last is #{last}" if last else "it is empty"))
    if len(entries) > 1:
        entries = [entry for entry in entries if entry.outcome != "did_not_run"] or entries
    kept = [entry for entry in entries if (entry.kind, entry.rom_hash) == (entries[0].kind, entries[0].rom_hash)]
    others = len(entries) - len(kept)
    return kept, [Caveat(f"{others} call(s) to another game or emulator are left out")] * bool(others)


def exactly(journal: Journal, entries: list[Entry]) -> Iterator[Step]:
    """Each emulator's calls come together, so that no checkpoint is gone back to twice."""
    by_bridge: dict[str, list[Entry]] = {}
    for entry in entries:
        by_bridge.setdefault(entry.boot, []).append(entry)
    reloads: dict[str, int] = {}
    for calls in by_bridge.values():
        first = calls[0]
        if first.reloads > reloads.setdefault(first.emulator, first.reloads):
            reloads[first.emulator] = first.reloads
            yield Reload(first)
        words: set[str] = set()
        for stretch, group in groupby(calls, lambda entry: entry.stretch):
            asked = list(group)
            if stretch is not None:
                yield from _lead_up(journal, asked, stretch, words)
            elif asked[0].outcome != "did_not_run":
                yield Caveat(f"the game ran freely before #{asked[0].seq}, so it cannot be replayed exactly")
            for entry in asked:
                if entry.looked_back:
                    yield Caveat(f"#{entry.seq} used history from before its hold began, and is left out")
                    continue
                if entry.outcome in ("stopped", "unknown", None):
                    yield Caveat(f"#{entry.seq} did not run to its end, so it may stop at another point")
                if entry.cut and not entry.digest:
                    yield Caveat(f"the value of #{entry.seq} was too large or deep to compare past its start")
                yield from map(Provide, journal.states(entry))
                yield Run(entry)
            words |= _words(asked)


def _words(entries: list[Entry]) -> set[str]:
    return {word for entry in entries for word in re.findall(r"\w+", entry.code)}


def _lead_up(journal: Journal, asked: list[Entry], stretch: int, replayed: set[str]) -> Iterator[Step]:
    """`replayed` has the words of the calls replayed so far, which have left their globals and callbacks."""
    before = [other for other in journal.between(stretch, asked[0].seq - 1) if other.stretch == stretch]
    start = (before or asked)[0]
    checkpoint = journal.checkpoint(start)
    if not (checkpoint and start.checkpoint):
        yield Caveat(f"the journal lacks the checkpoint of #{stretch}, where this hold began")
        return
    if missing := sorted(_words(before + asked).intersection(start.checkpoint["globals"]) - replayed):
        yield Caveat(f"these globals were set before #{start.seq}, and are not restored: {', '.join(missing)}")
    if not replayed and start.checkpoint["callbacks"]:
        yield Caveat(f"{start.checkpoint['callbacks']} callback(s) from before #{start.seq} are not restored")
    if start.checkpoint.get("wall_clock"):
        from emulua.launcher import DESCRIPTORS

        advice = DESCRIPTORS[start.kind].clock_advice if start.kind in DESCRIPTORS else ""
        yield Caveat(
            "this emulator takes the cartridge's clock from the wall, so whatever hangs on it will differ"
            + f"; {advice}, and record again" * bool(advice)
        )
    yield Restore(checkpoint)
    for other in before:
        yield from map(Provide, journal.states(other))
        yield Run(other, leading_up=True)
