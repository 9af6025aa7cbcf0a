"""The commands that read the journal."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from emulua.cli import options, show
from emulua.errors import EmuluaError
from emulua.paths import Home
from emulua.source import printable

if TYPE_CHECKING:
    from emulua.api import Emulator
    from emulua.journal.reader import Entry, Journal
    from emulua.replay.plan import Step
    from emulua.replay.run import Difference

    Reload = Callable[[Emulator, bytes | None], None]

_FOLLOW_SECONDS = 0.2


def _span(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"#?(\d+)(?:(?:-|\.\.)#?(\d+))?", text.strip())
    if not match or int(match[2] or match[1]) < int(match[1]):
        raise click.BadParameter("give a call's number, like 42, or a rising range, like 42-50")
    return int(match[1]), int(match[2] or match[1])


def _journal() -> Journal:
    from emulua.journal.reader import Journal

    return Journal(Home().journal())


@click.command()
@click.argument("calls", required=False, callback=_span, metavar="[N|N-M]")
@click.option("-n", "--last", type=click.IntRange(0), default=20, help="How many calls to list.")
@click.option("--grep", metavar="TEXT", help="Only calls with this in their description, code or result.")
@click.option("--errors", is_flag=True, help="Only calls that did not succeed.")
@click.option("--emulator", metavar="ID|KIND", help="Only calls to this emulator.")
@click.option("-f", "--follow", is_flag=True, help="Go on listing calls as they end.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def log(
    calls: tuple[int, int] | None,
    last: int,
    grep: str | None,
    errors: bool,
    emulator: str | None,
    follow: bool,
    as_json: bool,
) -> None:
    """List the latest calls or a range, or show call N with its code and result."""
    journal = _journal()
    single = calls is not None and calls[0] == calls[1]

    def wanted(entry: Entry) -> bool:
        return (
            not (errors and entry.outcome == "ok")
            and emulator in (None, entry.emulator, entry.kind)
            and (not grep or grep.casefold() in f"{entry.description}\n{entry.code}\n{entry.shown()}".casefold())
        )

    def display(entries: Iterable[Entry], header: bool) -> None:
        if as_json:
            sys.stdout.writelines(json.dumps(vars(entry)) + "\n" for entry in entries)
        else:
            from emulua.cli import views

            views.detail(journal, *entries) if single else views.table(entries, header, journal.last_seq())
        sys.stdout.flush()

    position = journal.size()
    if calls:
        entries: Iterator[Entry] = filter(wanted, journal.each(*calls))
    else:
        entries = reversed(list(islice(filter(wanted, journal.newest_first()), last)))
    if first := next(entries, None):
        display(chain([first], entries), header=True)
    elif single:
        raise EmuluaError(f"the journal has no such call; its last is #{journal.last_seq()}")
    elif not follow:
        show.note("no calls")
    while follow:
        time.sleep(_FOLLOW_SECONDS)
        finished, position = journal.finished_after(position)
        for entry in filter(wanted, finished):
            display([entry], header=False)


@click.command()
@click.option("--keep", type=click.IntRange(1), metavar="CALLS", help="Keep the last so many calls.")
@click.option("--days", type=click.IntRange(0, 100_000), help="Keep the calls of the last so many days.")
def prune(keep: int | None, days: int | None) -> None:
    """Delete the journal's older calls, with their pictures and checkpoints.

    Calls keep their numbers, and those that a kept one needs for its replay stay too.
    """
    from datetime import UTC, datetime, timedelta

    from emulua.journal import pruning

    if keep is None and days is None:
        raise click.UsageError("say what to keep, as in --days 30 or --keep 1000")
    since = datetime.now(UTC) - timedelta(days=days or 0)

    def wanted(newer: int, entry: Entry) -> bool:
        return newer < (keep or 0) or (days is not None and datetime.fromisoformat(entry.time) >= since)

    pruned = pruning.prune(Home().journal(), wanted)
    begins = f"; the journal now begins at #{pruned.first_kept}" * bool(pruned.calls)
    click.echo(f"deleted {pruned.calls} call(s), and {pruned.bytes / 2**20:.1f} MiB{begins}")


@click.command()
@click.argument("calls", callback=_span, metavar="N|N-M")
@click.option("--check", is_flag=True, help="Compare with what was recorded; exit with 1 at a difference.")
@click.option("--any-rom", is_flag=True, help="Allow a ROM other than the recorded one.")
@click.option("--edit", is_flag=True, help="Open the call in your editor first.")
@options.target
def replay(calls: tuple[int, int], check: bool, any_rom: bool, edit: bool, **target: Any) -> None:
    """Run journalled calls again.

    On a connected emulator, they run on the game as it is now. With --rom or --check, calls that were made
    during a hold start from the checkpoint of that hold, and repeat exactly; no file or state of yours is
    written, and a connected game is left as it was.
    """
    from emulua.replay import plan, stage
    from emulua.replay.run import require_same_rom

    journal = _journal()
    entries, caveats = plan.select(journal, *calls)
    if edit and len(entries) > 1:
        raise click.UsageError("--edit takes one call; `emulua export` makes a script of several")
    if edit:
        code = click.edit(entries[0].code, extension=".lua", require_save=False)
        entries = [replace(entries[0], code=code or "")]
    exact = check or target["rom"]
    steps: list[Step] = [*caveats, *(plan.exactly(journal, entries) if exact else map(plan.Run, entries))]
    symbols = stage.symbols_for(journal, entries[0], any_rom) if exact else None
    with options.open_target("replay", symbols=symbols or True, **target) as emulator:
        if not any_rom:
            require_same_rom(emulator.client.home, entries[0], emulator.client.choose(None))
        if target["rom"]:
            emulator.client.use_scratch()
        follow = partial(_follow, steps, journal, check=check, any_rom=any_rom)
        connected = check and not target["rom"]
        problem = _check_connected(emulator, follow, symbols) if connected else follow(emulator, stage.reload)
    if problem:
        click.secho(printable(problem.text), err=True, fg="red")
        sys.exit(1)
    if check:
        click.echo(f"{len(entries)} call(s) gave what was recorded")


def _check_connected(
    live: Emulator, follow: Callable[[Emulator, Reload], Difference | None], symbols: bytes | None
) -> Difference | None:
    from emulua.replay import stage

    with stage.twin(live, symbols) as twin:
        if twin:
            problem = follow(twin, stage.reload)
            # A window may have colours or a border that a throw-away emulator without one has not.
            alike = twin.client.choose(None).windowless == live.client.choose(None).windowless
            if alike or not (problem and problem.in_picture):
                return problem
    with stage.rehearsal(live) as lent:
        return follow(lent, stage.lend_again)


def _follow(
    steps: list[Step], journal: Journal, emulator: Emulator, reload: Reload, check: bool, any_rom: bool
) -> Difference | None:
    """Carry out a plan, as far as its first problem."""
    from emulua.replay import plan, stage
    from emulua.replay.run import Difference, difference, run_again
    from emulua.result import SnippetError

    several = sum(isinstance(step, plan.Run) for step in steps) > 1
    quiet = not (check and several and sys.stderr.isatty())
    with click.progressbar(steps, label="checking", file=sys.stderr, hidden=quiet, show_pos=True) as progress:
        for step in progress:
            if isinstance(step, plan.Caveat):
                show.note(f"note: {step.text}")
            elif isinstance(step, plan.Reload):
                reload(emulator, stage.symbols_for(journal, step.entry, any_rom))
            elif isinstance(step, plan.Restore):
                try:
                    emulator.restore(step.checkpoint)
                except SnippetError as error:
                    show.note(f"note: this replay is not exact: {error.result.text.splitlines()[0]}")
            elif isinstance(step, plan.Provide):
                emulator.provide_state(step.state)
            else:
                entry = step.entry
                if several and not check:
                    show.note(f"#{entry.seq} {entry.description}" + " (leading up)" * step.leading_up)
                result = run_again(emulator, entry, any_rom)
                if check and not step.leading_up and (found := difference(journal, entry, result)):
                    return replace(found, text=f"#{entry.seq} ({entry.description}) differs in {found.text}")
                if not check and not step.leading_up:
                    show.result(result)
                    if not result.ok and (entry.outcome == "ok" or not several):
                        return Difference(f"#{entry.seq} did not succeed")
    return None


@click.command()
@click.argument("calls", callback=_span, metavar="N|N-M")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(calls: tuple[int, int], file: Path, force: bool) -> None:
    """Write calls as a script for `emulua run` (.lua), a pytest test (.py) or a write-up (.md)."""
    from emulua.replay import plan
    from emulua.replay.export import write

    if file.exists() and not force:
        raise EmuluaError(f"{file} exists; add --force to replace it")
    journal = _journal()
    entries, caveats = plan.select(journal, *calls)
    for caveat in caveats:
        show.note(f"note: {caveat.text}")
    write(journal, entries, file)
    click.echo(file)


COMMANDS = [log, replay, export, prune]
