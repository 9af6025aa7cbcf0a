"""The exceptions that emulua raises. Each message says what failed and what to try."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from emulua.result import Result


class EmuluaError(Exception):
    """Something stood in the way before any Lua ran."""


class NoEmulatorError(EmuluaError):
    """No connected emulator fits."""


class ProtocolError(EmuluaError):
    """The other side sent something that is not a valid frame."""


class SnippetError(EmuluaError):
    """A call was sent but did not succeed; `result.outcome` says how far it got."""

    def __init__(self, result: "Result") -> None:
        super().__init__(result.body())
        self.result = result
