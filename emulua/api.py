"""The Python API."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from emulua.client import Client
from emulua.link.messages import MOST_VALUES_BYTES, Request
from emulua.link.transport import Transport
from emulua.result import Result, SnippetError
from emulua.source import lua_string

if TYPE_CHECKING:
    from emulua.launcher import Launched


class Emulator:
    """A connection to one emulator. Use it in a `with` block, or call `close`."""

    def __init__(self, client: Client, emulator: str | None, launched: Launched | None = None) -> None:
        self.client, self._launched = client, launched
        card = client.choose(emulator)
        client.stay_with(card)
        #: As `emulua list` shows it.
        self.id = card.id
        #: For a replay: the symbols that a reload gives it, in place of those beside the ROM.
        self.symbols: bytes | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect, and end the emulator if `launch` started it."""
        try:
            self.client.close()
        finally:
            if self._launched:
                self._launched.stop()

    def send(self, request: Request) -> Result:
        return self.client.execute(request)

    def execute(
        self,
        code: str,
        description: str = "Python API",
        *,
        timeout_ms: int = 10_000,
        roomy: bool = False,
        script: str | os.PathLike[str] | None = None,
        replays: int | None = None,
    ) -> Result:
        """Run a snippet. Raises SnippetError unless it succeeds.

        The values always come whole. `roomy` widens the caps on the result's text and number of pictures.
        `script` is the file that the code is from; it can then require and read the files in that folder.
        `replays` is the number of a journalled call that this one repeats; `mcp.last_write` names it by that.
        """
        path = os.path.abspath(script) if script else None
        request = Request(code, description, timeout_ms, MOST_VALUES_BYTES, roomy, script=path, replays=replays)
        return _checked(self.send(request))

    def reload(self) -> str:
        """Start the ROM's new build from power-on, under the same id, and say how that went.
        Raises EmuluaError, with the old game still running, if that build is not fit to run."""
        return self.client.reload(None, self.symbols)

    def clear_callbacks(self, label: str | None = None) -> int:
        """Remove the callbacks with that label, or all, and say how many there were."""
        return int(_checked(self.client.clear(label)).value)

    def service(self, code: str, data: bytes | None = None) -> Any:
        """For emulua's own commands: run code that is no user's call, and give its value."""
        request = Request(code, "", values_bytes=MOST_VALUES_BYTES, pristine=True, quiet=True, data=data)
        return _checked(self.send(request)).value

    def snapshot(self) -> bytes:
        """The machine, the frame count and the state of `math.random`, for `restore`."""
        return bytes(self.service("service.snapshot()"))

    def restore(self, checkpoint: bytes, *, hold: bool = True, save: Literal["keep", "restore"] | None = None) -> None:
        """Go back to a checkpoint, even one made with another build of the ROM, and hold the game there.
        With `hold=False`, the game is held only if it was then. `save` is as for `mcp.load_state`."""
        self.service(
            f"service.restore(..., {'false' if hold else 'true'}, {lua_string(save) if save else 'nil'})", checkpoint
        )

    def provide_state(self, state: bytes) -> None:
        """Save a state from the journal under the name that it was loaded by."""
        self.service("service.provide_state(...)", state)


def _checked(result: Result) -> Result:
    if not result.ok:
        raise SnippetError(result)
    return result


def connect(
    emulator: str | None = None,
    *,
    transport: Transport | None = None,
    unsafe: bool = False,
    via: str = "python",
) -> Emulator:
    """Connect to a running emulator: by id, by kind (such as "mesen"), or the only one."""
    return Emulator(Client(via, transport=transport, unsafe=unsafe), emulator)


def attach(
    emulator: str,
    port: int | None = None,
    *,
    transport: Transport | None = None,
    unsafe: bool = False,
    via: str = "python",
) -> Emulator:
    """Connect to a running "retroarch" or "pcsx2". It runs on after the `with` block."""
    from emulua import launcher

    client = Client(via, transport=transport, unsafe=unsafe)
    card, started = launcher.attach(client.home, emulator, port)
    return Emulator(client, card.id, started)


def launch(
    rom: str | os.PathLike[str],
    emulator: str | None = None,
    *,
    private: bool = False,
    window: bool = False,
    symbols: bool | bytes = True,
    transport: Transport | None = None,
    unsafe: bool = False,
    via: str = "python",
) -> Emulator:
    """Start an emulator on a ROM, which ends with the `with` block or with this process.

    Unless `emulator` names a kind, it is the first that can run the ROM: the embedded mGBA, Mesen, BizHawk or a
    libretro core. All but BizHawk start without a `window`, held at power-on.
    A `private` one is hidden from other clients, and starts with no battery save.
    With `symbols=False`, the symbol files beside the ROM are not loaded; a replay passes the recorded ones.
    """
    from emulua.launcher import start
    from emulua.launcher.symbols import NONE

    packed = None if symbols is True else symbols or NONE
    client = Client(via, transport=transport, unsafe=unsafe)
    launched = start(client.home, Path(rom), emulator, private=private, window=window, symbols=packed)
    made = Emulator(client, launched.card.id, launched)
    made.symbols = packed
    return made
