"""The `emulua` command. Each command imports what it needs when it runs, to start quickly."""

import io
import sys
from typing import Any

import click

from emulua import __version__, logs
from emulua.cli import housekeeping, journal, lua
from emulua.errors import EmuluaError
from emulua.source import printable

_INTERRUPTED = 130


class _Group(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # On Windows, click would expand `%`, `$`, `~` and `*` in each argument, Lua's included.
        options["windows_expand_args"] = False
        return super().main(*arguments, **options)

    def invoke(self, context: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8")  # Into a pipe, Windows would use its code page.
        if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
        try:
            logs.start()
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (EmuluaError, OSError) as error:
            raise click.ClickException(printable(str(error))) from error
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)


@click.group(
    cls=_Group,
    commands=[*lua.COMMANDS, *housekeeping.COMMANDS, *journal.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__)
def main() -> None:
    """Run Lua inside a game emulator, from a model or by hand.

    Start with `emulua demo`, or with `emulua setup` for your own emulator. The exit status is 0 for success,
    1 for a failure or a difference, 2 for wrong usage and 130 after Ctrl-C.
    """
