"""A text file as numbered lines, however an editor saved it, and a report of those that were skipped."""

import re
from collections.abc import Iterator
from typing import Any

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "cp932", "cp1252", "latin_1"]
_MOST_REPORTED = 10
_QUOTED_CHARACTERS = 40  # enough to recognise a line by


class UnusableLineError(ValueError):
    """Its words say why."""


class Lines:
    def __init__(self, data: bytes) -> None:
        # A list of odd characters looks like noise by the standards of prose, in its true encoding too. A sample
        # of one byte keeps that judgement out, and leaves the question of which encoding fits the whole file.
        match = from_bytes(data, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
        if match is None or "\0" in str(match):
            raise ValueError("the file is not text: it is binary, or UTF-16 with no byte order mark")
        self.encoding = match.encoding
        # DOS editors end a file with Ctrl-Z. `splitlines` would also split at characters that a table may define.
        self._lines = re.split("\r\n?|\n", str(match).rstrip("\x1a\r\n"))
        self._skipped: dict[int, str] = {}

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Those that are not blank, without their indentation but with their trailing spaces."""
        for number, line in enumerate(self._lines, 1):
            # Files that were joined end to end have a byte order mark in the middle too.
            if line := line.lstrip("\ufeff \t"):
                yield number, line

    def skip(self, number: int, cause: str) -> None:
        self._skipped[number] = cause

    def report(self) -> dict[str, Any]:
        first = sorted(self._skipped)[:_MOST_REPORTED]
        return {"skipped": [self._describe(number) for number in first], "skipped_count": len(self._skipped)}

    def refusal(self, lack: str) -> ValueError:
        """For a file with nothing usable."""
        return ValueError(f"{lack}; {self._describe(min(self._skipped))}" if self._skipped else lack)

    def _describe(self, number: int) -> str:
        line = self._lines[number - 1].strip()
        cut = "..." if len(line) > _QUOTED_CHARACTERS else ""
        return f"line {number}, {line[:_QUOTED_CHARACTERS]!r}{cut}: {self._skipped[number]}"
