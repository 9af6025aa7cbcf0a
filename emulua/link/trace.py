"""Logs the messages between a client and a bridge."""

import logging
from typing import Any

# A byte may take four characters to show.
_MOST_CHARACTERS, _MOST_BYTES = 500, 125

_log = logging.getLogger(__name__)


def trace(event: str, message: dict[str, Any]) -> None:
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("%s %s", event, _short(message))


def _short(value: object) -> str:
    """A message may hold many megabytes, so it is cut before it is turned into text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={_short(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_short, value)) + "]"
    most = _MOST_BYTES if isinstance(value, bytes) else _MOST_CHARACTERS
    if isinstance(value, str | bytes) and len(value) > most:
        return f"{value[:most]!r}... ({len(value)} in all)"
    return repr(value)
