"""The one client behind the MCP tools, the command line and the Python API."""

import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from emulua import identity, logs, scratch, source
from emulua.errors import EmuluaError, NoEmulatorError
from emulua.journal.writer import Writer
from emulua.link import origin
from emulua.link.cards import Cards
from emulua.link.connection import BridgeGoneError, Cancel, Connection
from emulua.link.loyalty import Loyalty, Used
from emulua.link.messages import Card, Reply, Request
from emulua.link.transport import Transport
from emulua.paths import Home
from emulua.processes import command_of
from emulua.result import Result

_log = logging.getLogger(__name__)

MAX_TIMEOUT_MS = 3_600_000
# A window may have to play a minute of the past again.
_UNDO_MS = 120_000

# A bridge writes its card again within 0.1 s of finding the folder, and Mesen restarts a script as quickly.
_APPEAR_SECONDS = 0.5
# Opening a ROM restarts each open copy of the script, and each takes over from the one before.
_ATTEMPTS = 6


class Client:
    """Safe to share between threads. Calls to one emulator take turns."""

    def __init__(self, via: str, *, transport: Transport | None = None, unsafe: bool = False) -> None:
        logs.start()
        self.home = Home()
        self.cards = Cards(self.home, via)
        self._via, self.transport, self.unsafe = via, transport, unsafe
        self._lock = threading.Lock()
        self._connections: dict[str, Connection] = {}
        self._journal: Writer | None = None
        self._loyalty: Loyalty | None = None
        #: The emulators that the last look found.
        self._seen: list[Card] = []
        self._used = Used()
        #: For each emulator, the stamps of its ROM file when it was copied and at the last call.
        self._rom_stamps: dict[str, tuple[str, str]] = {}
        self._scratch: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            while self._connections:
                self._connections.popitem()[1].close()
        if self._scratch:
            scratch.remove(self._scratch)

    def use_scratch(self) -> Path:
        """From now on, snippets read the user's files and states, but write to a folder that goes with this client."""
        self._scratch = self._scratch or scratch.make(self.home, os.urandom(6).hex(), os.getpid())
        return self._scratch

    def stay_with(self, card: Card) -> None:
        """Send calls that name no emulator to this one."""
        loyalty = self._loyalty
        if loyalty and loyalty.is_same(card):
            loyalty.card = card
        else:
            self._loyalty = Loyalty(card, command_of(card.pid))

    def choose(self, emulator: str | None, patience: float = _APPEAR_SECONDS) -> Card:
        """The emulator that an id or a kind means; with neither, the one last launched or used, or the only one."""
        if not self._connections:
            self.home.prepare()
        loyalty = self._loyalty
        meant = emulator or (loyalty.card.id if loyalty else None)
        if not patience and self.cards.reloading(meant):
            if loyalty and meant in (loyalty.card.id, loyalty.card.kind):
                return loyalty.card
            raise NoEmulatorError("it is being reloaded")
        return self._patiently(lambda: self._choose(emulator), meant, patience)

    def _patiently(self, find: Callable[[], Card], meant: str | None, seconds: float) -> Card:
        deadline = time.monotonic() + seconds
        while True:
            if seconds:
                self.cards.await_reload(meant)
            try:
                return find()
            except NoEmulatorError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.02)

    def _choose(self, emulator: str | None) -> Card:
        loyalty = self._loyalty
        known = self._connections.get(loyalty.card.boot) if loyalty else None
        cards = self._seen = self.cards.all(known.card.boot if known and not known.broken else None)
        if loyalty and emulator is None:
            return self._follow(loyalty, cards)
        ours = loyalty and emulator and loyalty.find(cards)
        if ours and emulator and emulator.lower() in (ours.kind, ours.id):
            return ours
        return self.cards.choose(emulator)

    def _follow(self, loyalty: Loyalty, cards: list[Card]) -> Card:
        if card := loyalty.find(cards):
            return card
        public = [card for card in cards if not card.private]
        raise loyalty.gone(self.cards.naming, self.cards.listing(public)) if public else self.cards.none_connected()

    def connect(self, card: Card) -> Connection:
        with self._lock:
            connection = self._connections.get(card.boot)
            if connection is None or connection.broken:
                self.home.prepare()
                self.cards.sweep()
                live = {other.boot for other in self.cards.all()}
                for boot, old in list(self._connections.items()):
                    if (old.broken or boot not in live) and not old.lock.locked():
                        self._connections.pop(boot).close()
                connection = Connection(self.home, self.cards, card, self.transport)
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
            script=request.script and source.printable(request.script),
            unsafe=self.unsafe,
            scratch=self._scratch.name if self._scratch else None,
        )
        if card is None:
            card = self.choose(emulator)
            self.stay_with(card)
        elif card.launch:
            card = self._latest(card)
        cancel, seen, started = cancel or Cancel(), self._seen, time.monotonic()
        journal = None if request.quiet else self._writer()
        game = identity.of_card(self.home, card)  # The bridge reads the note that this leaves.
        if journal:
            known = self._connections.get(card.boot)
            request.seq = journal.begin(request, card, game, known.frame if known else None)
        chosen, (card, reply) = card, self._deliver(request, card, cancel)
        result = Result(reply)
        if len(seen) > 1 and card is chosen:
            self._note_company(card, result, seen)
        if reply.pictures:
            _convert_pictures(result)
        if journal:
            self._mention_lost_state(card, reply, seen if card is chosen else self.cards.all())
            self._mention_new_rom(card, reply)
            if reply.rom_hash not in (None, chosen.rom_hash):
                game = identity.find(self.home, reply.rom_hash, identity.file_of(card)) or ""
            journal.finish(result, card, game, time.monotonic() - started)
        if cancel.by_keyboard:
            raise KeyboardInterrupt
        return result

    def _latest(self, card: Card) -> Card:
        """It may have been reloaded while the call waited for its turn."""
        self.cards.await_reload(card.id)
        now = self.cards.read(card.id)
        return now if now and now.reloads != card.reloads else card

    def clear(
        self, label: str | None, emulator: str | None = None, cancel: Cancel | None = None, card: Card | None = None
    ) -> Result:
        argument, which = ("", "all") if label is None else (source.lua_string(source.printable(label)), label)
        code = f"return mcp.clear({argument})"
        result = self.execute(Request(code, f"clear callbacks: {which}", pristine=True), emulator, cancel, card)
        if result.ok:
            result.reply.text = f"removed {result.value} callback(s)"
        return result

    def release(self, emulator: str | None = None) -> Result:
        """End a hold. Whoever began it learns of that with their next reply, so notices are left."""
        request = Request(
            'mcp.release("`emulua release` was run")', "release the hold", pristine=True, leave_notices=True
        )
        return self.execute(request, emulator)

    def undo(self, count: int, redo: bool, save: str | None, emulator: str | None = None) -> Result:
        """Take back the last calls that changed something, or bring them back. The notices name them."""
        name = "redo" if redo else "undo"
        options = f", {{save = {source.lua_string(save)}}}" if save else ""
        code = f"local _ = mcp.{name}({count}{options})"
        return self.execute(Request(code, f"{name} {count} call(s)", _UNDO_MS, pristine=True), emulator)

    def stop(self, emulator: str | None = None) -> Card:
        """End an emulator that emulua launched."""
        from emulua import launcher  # Most commands launch nothing, and start sooner without it.

        loyalty = self._loyalty
        if emulator is None and loyalty and loyalty.card.launch and not loyalty.stopped:
            emulator = self.choose(None).id
        stopped = launcher.stop(self.home, emulator, self._via)
        if loyalty and loyalty.is_same(stopped):
            loyalty.stopped = True
        return stopped

    def reload(self, emulator: str | None = None, symbols: bytes | None = None) -> str:
        """Start a launched emulator again on its ROM's new build, and say how that went."""
        from emulua import launcher

        self.home.prepare()
        card = self.choose(emulator) if self._loyalty else launcher.which(self.cards, emulator)
        self.stay_with(card)
        return launcher.reload(self.home, card, symbols)

    def _writer(self) -> Writer:
        with self._lock:
            self._journal = self._journal or Writer(self.home.journal(), self._via, partial(origin.symbols, self.home))
            return self._journal

    def _deliver(self, request: Request, card: Card, cancel: Cancel) -> tuple[Card, Reply]:
        """Send the request, and again if its bridge went away before running it."""
        problem, loyalty = "it was cancelled", self._loyalty
        if not (loyalty and loyalty.is_same(card)):  # Another thread's call has named another emulator.
            loyalty = Loyalty(card, command_of(card.pid))
        for attempt in range(_ATTEMPTS):
            try:
                if attempt:
                    self.home.prepare()
                    time.sleep(0.02 * attempt)
                    card = self._patiently(lambda: self._follow(loyalty, self.cards.all()), card.id, _APPEAR_SECONDS)
                    if self._loyalty is loyalty:
                        self.stay_with(card)
                connection = self.connect(card)
                with connection.lock:
                    if cancel.is_set():
                        break
                    return card, connection.call(request, cancel)
            except BridgeGoneError as error:
                _log.info("call #%d did not reach %s: %s", request.seq, card.id, error)
                problem = str(error)
            except EmuluaError as error:
                problem = str(error)
                break
        return card, Reply(seq=request.seq, outcome="did_not_run", text=problem)

    def _note_company(self, card: Card, result: Result, seen: list[Card]) -> None:
        others = {other.id for other in seen if other.id != card.id and not other.private}
        if others and not card.private:
            result.emulator = card.id
        # Only an answer proves that this one was still there when those were.
        if result.frame is not None and self._loyalty and self._loyalty.is_same(card):
            self._loyalty.others |= others

    def _mention_lost_state(self, card: Card, reply: Reply, seen: list[Card]) -> None:
        if reply.frame is not None and (last := self._used.answered(card, seen)):
            cause = f"the bridge in {last.id} was restarted or closed"
            cause = cause if last.reloads == card.reloads else f"{last.id} was reloaded"
            reply.notices.insert(
                0, f"{cause}, so its Lua state is lost: {card.id} has none of its globals, callbacks or hold"
            )

    def _mention_new_rom(self, card: Card, reply: Reply) -> None:
        if not (card.rom_path and card.rom_stamp) or reply.frame is None:
            return
        now = origin.stamp(card.rom_path)
        if now != card.rom_stamp and self._rom_stamps.get(card.id) != (card.rom_stamp, now):
            self._rom_stamps[card.id] = card.rom_stamp, now
            if origin.differs(card):
                reply.notices.append(
                    f"{Path(card.rom_path).name} has changed on disk; this emulator runs the old build until a "
                    'reload (the emulators tool\'s action "reload", or `emulua reload`)'
                )


def _convert_pictures(result: Result) -> None:
    from emulua import pictures  # Pillow is imported only when it is needed.

    for data in result.reply.pictures:
        try:
            result.pictures.append(pictures.as_png(data))
        except EmuluaError as error:
            result.reply.notices.append(f"{error}, and was left out")
