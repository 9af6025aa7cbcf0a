"""The read-eval-print loop."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

from emulua.api import Emulator
from emulua.cli import show
from emulua.errors import EmuluaError
from emulua.link.messages import Request
from emulua.logs import tolerate

_log = logging.getLogger(__name__)

_NAME = re.compile(r"[A-Za-z_][\w.:]*$")


class LiveNames(Completer):
    """Completes from what is in the emulator's Lua state now."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = _NAME.search(document.text_before_cursor)
        with tolerate(_log, "complete a name", EmuluaError):
            for name in self._emulator.service("service.names()") if typed else []:
                if typed and name.startswith(typed[0]) and not re.search("[.:]", name[len(typed[0]) :]):
                    yield Completion(name, -len(typed[0]))


def _read_piped(prompt: str) -> str:
    return input()


def _read_snippet(emulator: Emulator, read: Callable[[str], str]) -> str:
    code = read("lua> ")
    with suppress(EOFError):  # Running the unfinished code shows what is missing.
        while emulator.service("service.incomplete(...)", code.encode(errors="replace")):
            code += "\n" + read("...> ")
    return code


def loop(emulator: Emulator, timeout_ms: int) -> bool:
    """Whether all went well; at a terminal, errors are part of the work, and do not count."""
    read: Callable[[str], str] = _read_piped
    interactive, succeeded = sys.stdin.isatty(), True
    if interactive:
        history = FileHistory(emulator.client.home.root / "repl-history.txt")
        read = PromptSession[str](history=history, completer=LiveNames(emulator), complete_while_typing=False).prompt
        show.note(f"{emulator.id}: mcp.help() is the reference, Tab completes, and Ctrl-D leaves")
    while True:
        try:
            code = _read_snippet(emulator, read)
            if code.strip():
                result = emulator.send(Request(code, code, timeout_ms))
                show.result(result)
                succeeded &= result.ok
        except EOFError:
            return succeeded or interactive
        except KeyboardInterrupt:
            show.note("stopped")
        except EmuluaError as error:
            click.secho(str(error), err=True, fg="red")
            succeeded = False
