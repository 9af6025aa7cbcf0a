"""One call at a time to one load of a bridge: send it, watch over it, and tell truly how it ended."""

import itertools
import logging
import os
import threading
import time
from pathlib import Path

from emulua import code_page
from emulua.errors import EmuluaError, ProtocolError
from emulua.link import wire
from emulua.link.cards import Cards
from emulua.link.dialogue import Dialogue, Listener
from emulua.link.messages import Card, Outcome, Reply, Request, validate
from emulua.link.tickets import Lease, Ticket
from emulua.link.trace import trace
from emulua.link.transport import Link, Transport
from emulua.link.transport.sockets import SocketLink
from emulua.logs import tolerate
from emulua.paths import Home
from emulua.processes import Threads

_log = logging.getLogger(__name__)

# How often a waiting call looks for trouble.
_SLICE = 0.05
# A bridge that is awake answers a ping within 0.1 s, even inside an endless loop. One long C call can
# keep it from that, so a snippet that has begun gets longer.
_DEAF_SECONDS, _SILENT_SECONDS = 0.8, 8.0
# How long a snippet that was told to stop has to say where it was.
_STOP_SECONDS = 2.0

_tags = itertools.count(1)


class Cancel(threading.Event):
    """Set it from any thread to stop a call."""

    by_keyboard = False


class BridgeGoneError(EmuluaError):
    """The request did not run, and can be sent again on a new connection."""


class Connection:
    def __init__(self, home: Home, cards: Cards, card: Card, transport: Transport | None) -> None:
        self.card = card
        self.frame: int | None = None
        self.broken = False
        self.lock = threading.Lock()
        self._home, self._cards, self._transport = home, cards, transport
        self._client = f"{os.getpid()}x{os.urandom(4).hex()}"
        self._prefix = f"{home.run}/{card.boot}"
        self._link = self._open_link()
        self._lease = Lease(self._prefix, self._client, Threads(card.pid, card.name) if card.window_spins else None)
        self._listener = Listener(self._lease)

    @property
    def transport(self) -> Transport:
        return self._link.name

    def _open_link(self) -> Link:
        if self._transport == "socket" and not self.card.port:
            raise EmuluaError(
                f"{self.card.id} has no socket (Mesen needs network access allowed, and BizHawk needs "
                "LuaSocket); leave out --transport to use files"
            )
        if self._transport != "file" and self.card.port:
            try:
                return SocketLink(self.card.port, self._prefix, self._client)
            except OSError as error:
                if self._transport == "socket":
                    raise BridgeGoneError(f"cannot connect to {self.card.id}: {error}") from error
                _log.info("cannot connect to %s, so files are used: %r", self.card.id, error)
        return self._file_link()

    def _file_link(self) -> Link:
        from emulua.link.transport.files import FileLink  # watchdog is imported only when it is needed.

        return FileLink(self._home, self.card, self._client)

    def close(self) -> None:
        self._listener.close()
        self._lease.close()
        self._link.close()

    def call(self, request: Request, cancel: Cancel) -> Reply:
        tag = f"{self._client}.{next(_tags)}"
        envelope = {"type": "request", "tag": tag, "client": self._client, "home": str(self._home.root)}
        if request.script and (folder := code_page.reachable(Path(request.script).parent)):
            envelope["script_folder"] = folder.as_posix().removesuffix("/") + "/"
        message = envelope | vars(request)
        packet = wire.encode(message)
        try:
            ticket = Ticket(self._prefix, tag)
        except OSError as error:
            raise BridgeGoneError(f"cannot write to {self._home.run}: {error.strerror}") from error
        self._lease.calling = self._lease.called = True
        dialogue = Dialogue(self._link, tag)
        try:
            self._listener.stop()
            self._link.post(packet)
            trace("sent", message)
            reply = self._supervise(request, dialogue, packet, ticket, cancel)
            if reply.outcome == "unknown" or reply.frame is not None:
                # Any callback may spawn work, and so may a call that is still running.
                self._lease.listening = reply.outcome == "unknown" or reply.callbacks > 0
        except BaseException:
            ticket.withdraw()
            raise
        finally:
            self._lease.calling = False
            if self._lease.listening and not self.broken:
                self._listener.start(dialogue)
            else:
                dialogue.end()
        if reply.outcome == "did_not_run":
            ticket.withdraw()
        else:
            ticket.discard()
        if reply.frame is not None:
            self.frame, self._lease.holding = reply.frame, reply.holding
        return reply

    def _supervise(self, request: Request, dialogue: Dialogue, packet: bytes, ticket: Ticket, cancel: Cancel) -> Reply:
        def verdict(outcome: Outcome, text: str) -> Reply:
            return Reply(seq=request.seq, outcome=outcome, text=text)

        watch = _Watch(self._home, self._cards, self.card, ticket)
        deadline = time.monotonic() + request.timeout_ms / 1000
        #: Why the snippet was told to stop, once it has been.
        stopping: str | None = None
        while True:
            try:
                message = dialogue.receive(min(_SLICE, max(deadline - time.monotonic(), 0)))
                if message and message.get("type") != "question":
                    reply = validate(Reply, message)
                    if reply.stop:
                        reply.text = reply.stop.describe(stopping)
                    return reply
                trouble = None if message else watch.trouble()
            except KeyboardInterrupt:
                cancel.by_keyboard, trouble = True, None
                cancel.set()
            except (ConnectionError, ProtocolError) as error:
                _log.info("the %s link to %s failed: %r", self._link.name, self.card.id, error)
                if self._fall_back_to_files(packet):
                    dialogue.link = self._link
                    continue
                self.broken = True
                if ticket.withdraw():
                    raise BridgeGoneError(f"{self.card.id} went away: {error}") from error
                return verdict("unknown", f"{self.card.id} went away during the call: {error}")
            late = time.monotonic() >= deadline
            if stopping:
                if late:
                    return verdict("unknown", f"{stopping}; it will stop as soon as {self.card.name} runs Lua again")
            elif trouble or late or cancel.is_set():
                limit = f"its time limit of {request.timeout_ms} ms (timeout_ms)"
                if ticket.withdraw():
                    busy = f"{self.card.id} did not get to it within {limit}; it is busy or paused"
                    return verdict("did_not_run", trouble or (busy if late else "it was cancelled"))
                stopping = trouble or (f"it reached {limit}" if late else "it was cancelled")
                deadline = time.monotonic() + (_SLICE * 4 if trouble else _STOP_SECONDS)

    def _fall_back_to_files(self, packet: bytes) -> bool:
        """If the port turns out not to be this bridge's, nothing has been sent, and files will do."""
        if self._transport or not isinstance(self._link, SocketLink) or self._link.welcomed:
            return False
        self._link.close()
        self._link = self._file_link()
        self._link.post(packet)
        return True


class _Watch:
    """Looks for reasons why a reply will not come."""

    def __init__(self, home: Home, cards: Cards, card: Card, ticket: Ticket) -> None:
        self._home, self._cards, self._card, self._ticket = home, cards, card, ticket
        self._ping, self._heard = 0, 0.0
        self._looks = 0

    def trouble(self) -> str | None:
        """Raises ConnectionError if the bridge is gone."""
        self._looks += 1
        card, name = self._cards.read(self._card.id), self._card.name
        if not self._home.replies.is_dir():  # The bridge keeps its reply until there is a folder for it.
            self._home.prepare()
        if self._ticket.lost():
            self._home.prepare()
            if not self._cards.lives(self._card):
                raise ConnectionError("the emulator has ended")
            return f"its files in {self._home.root} were deleted"
        if not card or card.boot != self._card.boot:
            # A bridge that is unloaded replies first, so the link gets one more look.
            if self._looks > 0:
                self._looks = -1
                return None
            raise ConnectionError("the bridge script was unloaded or loaded again")
        if not self._cards.lives(card):
            raise ConnectionError("the emulator has ended")
        waiting = self._ticket.waiting()
        if waiting and card.asleep and self._looks > 1:
            if card.asleep == "paused":
                return f"{name} is paused, and runs no Lua until the person resumes it"
            return f"{name} has no game loaded; the person must open one"
        if self._silent_for() > (_DEAF_SECONDS if waiting else _SILENT_SECONDS):
            return (
                f"{name} is not running Lua: it is paused (perhaps for being in the background), or shows a "
                "dialog; the person must resume it"
            )
        return None

    def _silent_for(self) -> float:
        """The bridge deletes the ping file. Another client may put a new one there, which has a new time."""
        ping = Path(f"{self._home.run}/{self._card.boot}.ping")
        with tolerate(_log, "ping the bridge", OSError):
            if not ping.exists():
                ping.touch()
            if (stamp := ping.stat().st_mtime_ns) == self._ping:
                return time.monotonic() - self._heard
            self._ping = stamp
        self._heard = time.monotonic()
        return 0
