"""Logs the messages between a client and a bridge."""

import logging
from typing import Any

_MOST_CHARACTERS = 500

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
    if isinstance(value, str | bytes) and len(value) > _MOST_CHARACTERS:
        return f"{value[:_MOST_CHARACTERS]!r}... ({len(value)} in all)"
    return repr(value)
