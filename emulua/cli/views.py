"""Journal entries for a person to read."""

from collections.abc import Iterable
from datetime import datetime

import click
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.syntax import Syntax

from emulua.journal.reader import Entry, Journal
from emulua.source import one_line, printable

_STYLES = {"ok": "green", None: "yellow", "unknown": "yellow"}
_PIPE_WIDTH = 160
# Of the time, the emulator, the outcome, and the gaps.
_FIXED_WIDTH = 44


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


def _when(entry: Entry) -> str:
    return datetime.fromisoformat(entry.time).astimezone().strftime("%m-%d %H:%M:%S")


def _outcome(entry: Entry) -> str:
    return (entry.outcome or "no result").replace("_", " ")


def _style(entry: Entry) -> str:
    return _STYLES.get(entry.outcome, "red")


def table(entries: Iterable[Entry], header: bool, highest: int) -> None:
    """Line by line, as Rich's table would need all rows at once."""
    console, digits = _console(), max(len(str(highest)), 5)
    room, colored = max((console.width - digits - _FIXED_WIDTH) // 2, 8), console.is_terminal and not console.no_color

    def fitted(text: str) -> str:
        return set_cell_size(text, room) if cell_len(text) <= room else set_cell_size(text, room - 1) + "…"

    def line(seq: object, when: str, kind: str, outcome: str, color: str | None, *texts: str) -> None:
        outcome = click.style(f"{outcome:11}", color) if colored and color else f"{outcome:11}"
        text = f"{seq:>{digits}}  {when:14}  {kind:9}  {outcome}  {'  '.join(map(fitted, texts))}".rstrip()
        click.echo(text) if colored else print(text)

    if header:
        line("#", "time", "emulator", "outcome", None, "description", "result")
    for entry in entries:
        texts = map(one_line, (entry.description, entry.text or entry.output))
        line(entry.seq, _when(entry), one_line(entry.kind), _outcome(entry), _style(entry), *texts)


def detail(journal: Journal, entry: Entry) -> None:
    console = _console()
    console.soft_wrap = True
    frames = f", frames {entry.frame} to {entry.end_frame}" * (entry.end_frame is not None)
    console.print(f"#{entry.seq} {one_line(entry.description)}", style="bold")
    facts = f"{_when(entry)}, by {entry.via}, on {entry.emulator}, {entry.rom} ({entry.rom_hash}){frames}"
    console.print(printable(facts + ", held" * bool(entry.stretch)) + "\n", style="dim")
    code = printable(entry.code)
    console.print(Syntax("", "lua", theme="ansi_dark", background_color="default").highlight(code))
    for notice in entry.notices:
        console.print(f"[{printable(notice)}]", style="dim")
    console.print(printable(entry.shown()) or "ok", style=_style(entry))
    for name in entry.pictures:
        console.print(f"picture: {journal.file(name)}")
