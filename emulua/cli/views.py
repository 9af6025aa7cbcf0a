"""Journal entries for a person to read."""

from datetime import datetime

from rich.console import Console
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from emulua.journal.reader import Entry, Journal
from emulua.source import one_line, printable

_STYLES = {"ok": "green", None: "yellow", "unknown": "yellow"}
_PIPE_WIDTH = 160


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


def _when(entry: Entry) -> str:
    return datetime.fromisoformat(entry.time).astimezone().strftime("%m-%d %H:%M:%S")


def _outcome(entry: Entry) -> Text:
    return Text((entry.outcome or "no result").replace("_", " "), _STYLES.get(entry.outcome, "red"))


def table(entries: list[Entry], header: bool = True) -> None:
    rows = Table(box=None, show_header=header, pad_edge=False, expand=True)
    rows.add_column("#", justify="right", no_wrap=True, min_width=5)
    for title, width in (("time", 14), ("emulator", 8), ("outcome", 11)):
        rows.add_column(title, no_wrap=True, width=width)
    for title in ("description", "result"):
        rows.add_column(title, no_wrap=True, ratio=1)
    for entry in entries:
        texts = (Text(one_line(text)) for text in (entry.description, entry.text or entry.output))
        rows.add_row(str(entry.seq), _when(entry), entry.kind, _outcome(entry), *texts)
    console = _console()
    with console.capture() as captured:
        console.print(rows)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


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
    console.print(printable(entry.shown()) or "ok", style=_outcome(entry).style)
    for name in entry.pictures:
        console.print(f"picture: {journal.file(name)}")
