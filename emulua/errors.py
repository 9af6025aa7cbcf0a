"""The exceptions that emulua raises. Each message says what failed and what to try."""


class EmuluaError(Exception):
    """Something stood in the way before any Lua ran."""


class NoEmulatorError(EmuluaError):
    """No connected emulator fits."""


class ProtocolError(EmuluaError):
    """The other side sent something that is not a valid packet."""
