"""The one client behind the MCP tools, the command line and the Python API."""

import threading
import time
from dataclasses import replace
from typing import Self

from emulua import source
from emulua.cards import Cards
from emulua.connection import BridgeGoneError, Cancel, Connection
from emulua.errors import EmuluaError, NoEmulatorError
from emulua.journal.writer import Writer
from emulua.messages import Card, Reply, Request
from emulua.paths import Home
from emulua.result import Result
from emulua.transport import Transport

MAX_TIMEOUT_MS = 3_600_000

# A bridge writes its card again within 0.1 s of finding the folder, and Mesen restarts a script as quickly.
_APPEAR_SECONDS = 0.5
_ATTEMPTS = 3


class Client:
    """Safe to share between threads. Calls to one emulator take turns."""

    def __init__(self, via: str, *, transport: Transport | None = None, unsafe: bool = False) -> None:
        self.home = Home()
        self.cards = Cards(self.home)
        self._via, self._transport, self._unsafe = via, transport, unsafe
        self._lock = threading.Lock()
        self._connections: dict[str, Connection] = {}
        self._journal: Writer | None = None
        #: The bridge that took the last call.
        self._last: Card | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            while self._connections:
                self._connections.popitem()[1].close()

    def choose(self, emulator: str | None, patience: float = _APPEAR_SECONDS) -> Card:
        """The emulator that an id or a kind means, or the only one."""
        if not self._connections:
            self.home.prepare()
        deadline, last = time.monotonic() + patience, self._last
        known = self._connections.get(last.boot) if last else None
        while True:
            try:
                return self.cards.choose(emulator, known.card.boot if known and not known.broken else None)
            except NoEmulatorError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.02)

    def connect(self, card: Card) -> Connection:
        with self._lock:
            connection = self._connections.get(card.boot)
            if connection is None or connection.broken:
                self.home.prepare()
                self.cards.sweep()
                live = {other.boot for other in self.cards.all()}
                for boot, old in list(self._connections.items()):
                    if (old.broken or boot not in live) and not old.turn.locked():
                        self._connections.pop(boot).close()
                connection = Connection(self.home, self.cards, card, self._transport)
                self._connections[card.boot] = connection
            return connection

    def execute(
        self,
        request: Request,
        emulator: str | None = None,
        cancel: Cancel | None = None,
        card: Card | None = None,
    ) -> Result:
        """Run a snippet. Raises EmuluaError if it is refused before it has a number; after that, the result
        tells how it went. `card` saves choosing again, for a caller that just has."""
        if not 1 <= request.timeout_ms <= MAX_TIMEOUT_MS:
            raise EmuluaError(f"timeout_ms must be from 1 to {MAX_TIMEOUT_MS}, not {request.timeout_ms}")
        request = replace(
            request,
            code=source.clean(request.code),
            description=source.one_line(request.description),
            unsafe=self._unsafe,
        )
        cancel, card, started = cancel or Cancel(), card or self.choose(emulator), time.monotonic()
        journal = None if request.quiet else self._writer()
        if journal:
            known = self._connections.get(card.boot)
            request.seq = journal.begin(request, card, known.frame if known else None)
        card, reply = self._deliver(request, emulator, card, cancel)
        result = Result(reply)
        if reply.pictures:
            _convert_pictures(result)
        if journal:
            self._mention_lost_state(card, reply)
            journal.finish(result, card.boot, time.monotonic() - started)
        if cancel.by_keyboard:
            raise KeyboardInterrupt
        return result

    def clear(self, label: str | None, emulator: str | None = None, cancel: Cancel | None = None) -> Result:
        argument, which = ("", "all") if label is None else (source.lua_string(source.printable(label)), label)
        code = f"return mcp.clear({argument})"
        result = self.execute(Request(code, f"clear callbacks: {which}", pristine=True), emulator, cancel)
        if result.ok:
            result.reply.text = f"removed {result.value} callback(s)"
        return result

    def release(self, emulator: str | None = None) -> Result:
        """End a hold. Whoever began it learns of that with their next reply, so notices are left."""
        request = Request('mcp.release("`emulua release` was run")', "release the hold", pristine=True, aside=True)
        return self.execute(request, emulator)

    def stop(self, emulator: str | None = None) -> Card:
        """End an emulator that emulua launched. Losing its Lua state is then no news."""
        from emulua import launcher

        stopped = launcher.stop(self.home, emulator)
        if self._last and self._last.boot == stopped.boot:
            self._last = None
        return stopped

    def _writer(self) -> Writer:
        with self._lock:
            self._journal = self._journal or Writer(self.home.journal(), self._via)
            return self._journal

    def _deliver(self, request: Request, emulator: str | None, card: Card, cancel: Cancel) -> tuple[Card, Reply]:
        """Send the request, and again if its bridge went away before running it."""
        problem = "it was cancelled"
        for attempt in range(_ATTEMPTS):
            try:
                if attempt:
                    self.home.prepare()
                    card = self._successor(card, emulator)
                connection = self.connect(card)
                with connection.turn:
                    if cancel.is_set():
                        break
                    return card, connection.call(request, cancel)
            except BridgeGoneError as error:
                problem = str(error)
            except EmuluaError as error:
                problem = str(error)
                break
        return card, Reply(seq=request.seq, outcome="did_not_run", text=problem)

    def _successor(self, gone: Card, emulator: str | None) -> Card:
        time.sleep(0.02)
        return self.choose(emulator or gone.kind)

    def _mention_lost_state(self, card: Card, reply: Reply) -> None:
        if reply.frame is None:
            return
        last, self._last = self._last, card
        if last and last.boot != card.boot and all(other.boot != last.boot for other in self.cards.all()):
            reply.notices.insert(
                0,
                f"the bridge in {last.id} was restarted or closed, so its Lua state is lost: "
                f"{card.id} has none of its globals, callbacks or hold",
            )


def _convert_pictures(result: Result) -> None:
    from emulua import pictures  # Pillow is imported only when it is needed.

    for data in result.reply.pictures:
        try:
            result.pictures.append(pictures.as_png(data))
        except EmuluaError as error:
            result.reply.notices.append(f"{error}, and was left out")
