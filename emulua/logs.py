"""EMULUA_LOG sends the package's log to standard error. Standard output is for values, and for MCP's messages."""

import functools
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from emulua.errors import EmuluaError
from emulua.source import printable

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO}


class _OneLine(logging.Formatter):
    """Snippets and ROMs choose much of the text, which must neither steer a terminal nor pass for another entry."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record)).replace("\n", "\\n")


@contextmanager
def tolerate(log: logging.Logger, doing: str, *errors: type[Exception]) -> Iterator[None]:
    """Go on after these errors, and log them."""
    try:
        yield
    except errors as error:
        log.info("could not %s: %r", doing, error)


@functools.cache
def start() -> None:
    """Without the variable, logging is left to the program that uses emulua."""
    level = os.environ.get("EMULUA_LOG", "")
    if not level:
        return
    if level.lower() not in _LEVELS:
        raise EmuluaError(f"EMULUA_LOG must be {' or '.join(_LEVELS)}, not {level!r}")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_OneLine("%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s"))
    logger = logging.getLogger("emulua")
    logger.addHandler(handler)
    logger.setLevel(_LEVELS[level.lower()])
    logger.propagate = False
