"""Finds the bridges that are loaded, by their cards, and clears away what dead ones left."""

import logging
import os
import socket
import sys
import time
from pathlib import Path

from emulua import scratch, waiting
from emulua.errors import EmuluaError, NoEmulatorError, ProtocolError
from emulua.link import origin, wire
from emulua.link.messages import PRIVATE, Card, validate
from emulua.logs import tolerate
from emulua.paths import Home
from emulua.processes import holder_of, process_lives

_log = logging.getLogger(__name__)

# A bridge rewrites its card in place, which takes microseconds.
_READ_TRIES, _READ_PAUSE = 3, 0.005
# Younger files may belong to a bridge whose card is not written yet.
_ORPHAN_SECONDS = 10
_PING_SECONDS = 0.5
# Longer than the launcher waits for one emulator to end and the next to start.
_RELOAD_SECONDS = 90
_UNKNOWN_PROCESS_SECONDS = 30 * 24 * 3600
_COMMAND_LINE = ("cli", "repl", "replay")


class Cards:
    def __init__(self, home: Home, via: str = "python") -> None:
        self._home = home
        #: How the user of that interface names an emulator.
        self.naming = "with --emulator" if via in _COMMAND_LINE else "as `emulator`"
        self._parsed: dict[str, tuple[bytes, Card]] = {}
        #: Why a card in the last listing could not be used.
        self.problems: list[str] = []

    def read(self, emulator_id: str) -> Card | None:
        """The card as it is now; None if there is none. Raises ProtocolError if it cannot be understood."""
        problem: Exception | None = None
        for _ in range(_READ_TRIES):
            try:
                with open(f"{self._home.run}/{emulator_id}.card", "rb") as file:
                    data = file.read()
                known = self._parsed.get(emulator_id)
                if not known or known[0] != data:
                    known = self._parsed[emulator_id] = data, self._complete(validate(Card, wire.decode(data)))
                return known[1]
            except FileNotFoundError:
                self._parsed.pop(emulator_id, None)
                return None
            except wire.VersionError:
                raise
            except (ProtocolError, PermissionError) as error:
                problem = error
                time.sleep(_READ_PAUSE)
        raise ProtocolError(f"its card cannot be read: {problem}")

    def _complete(self, card: Card) -> Card:
        """A bridge that cannot know its process, as on macOS, keeps a file open by which it is found."""
        if not card.pid and sys.platform != "win32":
            known = self._parsed.get(card.id)
            card.pid = (
                known[1].pid if known and known[1].boot == card.boot else holder_of(f"{card.boot}.lock", card.kind)
            )
        return origin.complete(card)

    def lives(self, card: Card) -> bool:
        if sys.platform == "win32":
            try:  # A live bridge keeps this file open, and Windows refuses to delete an open file.
                (self._home.run / f"{card.boot}.lock").unlink(missing_ok=True)
            except PermissionError:
                return True
            return False
        return process_lives(card.pid) if card.pid else self._answers(card)

    def _answers(self, card: Card) -> bool:
        """No process in sight has its file open. One that is hidden from this one still shows signs of life."""
        if card.port:
            try:
                socket.create_connection(("127.0.0.1", card.port), timeout=0.1).close()
            except OSError as error:
                _log.info("the port of %s does not answer: %r", card.id, error)
                return not isinstance(error, ConnectionRefusedError)
            return True
        ping = self._home.run / f"{card.boot}.ping"
        with tolerate(_log, "ping a bridge", OSError):
            ping.touch()
        return bool(waiting.until(lambda: not ping.exists(), _PING_SECONDS))

    def all(self, trusted: str | None = None) -> list[Card]:
        """Every live bridge. The one whose boot is `trusted` is not checked, to save the time."""
        try:
            names = os.listdir(self._home.run)
        except FileNotFoundError:
            self._home.prepare()
            names = []
        cards, problems = [], []
        for emulator_id in sorted(name.removesuffix(".card") for name in names if name.endswith(".card")):
            try:
                card = self.read(emulator_id)
            except ProtocolError as error:
                if self._keep_unusable(emulator_id, error):
                    problems.append(f"{emulator_id}: {error}")
                continue
            if card and (card.boot == trusted or self.lives(card)):
                cards.append(card)
            elif card:
                self._bury(card)
        self.problems = problems
        return cards

    def _keep_unusable(self, emulator_id: str, error: ProtocolError) -> bool:
        """Remove a card that cannot be read, unless it is a live bridge's of another version.

        Removing one by mistake does no harm, as its bridge writes it again.
        """
        path, pid = self._home.run / f"{emulator_id}.card", emulator_id.rpartition("-")[2]
        _log.info("the card of %s is unusable: %s", emulator_id, error)
        with tolerate(_log, "remove an unusable card", OSError):
            if isinstance(error, wire.VersionError) and (
                process_lives(int(pid)) if pid.isdigit() else not _is_old(path)
            ):
                return True
            path.unlink()
        return False

    def reloading(self, wanted: str | None) -> bool:
        """Whether an emulator of that id or kind, or any public one, is between two builds."""
        with tolerate(_log, "look for reloads", OSError):
            for name in os.listdir(self._home.run):
                if name.endswith(".reloading"):
                    launch, _, emulator_id = name.removesuffix(".reloading").partition(".")
                    of_kind = emulator_id.startswith(f"{wanted.lower()}-" if wanted else "")
                    fits = emulator_id == wanted or (of_kind and not launch.startswith(PRIVATE))
                    if fits and scratch.is_owned(self._home.scratch / launch):
                        return True
        return False

    def await_reload(self, wanted: str | None) -> None:
        waiting.until(lambda: not self.reloading(wanted), _RELOAD_SECONDS)

    def public(self) -> list[Card]:
        return [card for card in self.all() if not card.private]

    def choose(self, wanted: str | None) -> Card:
        """The one emulator that an id or a kind means, or the only one there is."""
        cards = self.all()
        if by_id := [card for card in cards if card.id == wanted]:
            return by_id[0]
        cards = [card for card in cards if not card.private]
        fitting = [card for card in cards if wanted is None or card.kind == wanted.lower()]
        if len(fitting) == 1:
            return fitting[0]
        listing = self.listing(cards)
        if fitting:
            raise EmuluaError(f"several emulators are connected; name one {self.naming}:{listing}")
        if cards:
            raise NoEmulatorError(f"no connected emulator is {wanted!r}; there are:{listing}")
        raise self.none_connected()

    def none_connected(self) -> NoEmulatorError:
        if self.problems:
            return NoEmulatorError(f"no emulator can be used:{self.listing([])}")
        return NoEmulatorError(
            "no emulator is connected. Launch one with the `emulators` tool or `emulua launch ROM`, or "
            "have the person load the bridge script in Mesen, mGBA or BizHawk (`emulua setup` says how), or attach to "
            "their RetroArch or PCSX2."
        )

    def listing(self, cards: list[Card]) -> str:
        return "".join(f"\n  {line}" for line in [*map(Card.describe, cards), *self.problems])

    def _bury(self, card: Card) -> None:
        _log.info("%s has ended, so its files go", card.id)
        for folder in (self._home.run, self._home.replies):
            for path in folder.glob(f"{card.boot}.*"):
                _remove(path)
        for path in self._home.run.glob(f"{card.pid}.*.patches") if card.pid else []:
            _remove(path)
        _remove(self._home.run / f"{card.id}.card")

    def sweep(self) -> None:
        """Delete the files of bridges and clients that are gone."""
        scratch.sweep(self._home)
        owners = {owner for card in self.all() for owner in (card.boot, card.launch)}
        owners |= {folder.name for folder in self._home.scratch.glob("*")}  # A launch has no card while it starts.
        for path in [*self._home.run.glob("*"), *self._home.replies.glob("*")]:
            with tolerate(_log, "sweep a file", OSError):
                if _is_stale(path, owners):
                    path.unlink()


def _is_old(path: Path, seconds: float = _ORPHAN_SECONDS) -> bool:
    return time.time() - path.lstat().st_mtime > seconds


def _is_stale(path: Path, owners: set[str | None]) -> bool:
    """Other than a card's, a name is `boot.rest`, or `boot.pidxrandom.rest` for a client's."""
    owner, _, rest = path.name.partition(".")
    if path.suffix == ".patches" and owner.isdigit():  # They are the process's, and wait for its next bridge.
        return not process_lives(int(owner)) if int(owner) else _is_old(path, _UNKNOWN_PROCESS_SECONDS)
    if path.suffix == ".lease" or owner not in owners:
        return _is_old(path) and path.suffix != ".card"
    pid = rest.partition("x")[0]
    return pid.isdigit() and not process_lives(int(pid))


def _remove(path: Path) -> None:
    with tolerate(_log, "remove a dead bridge's file", OSError):
        path.unlink(missing_ok=True)
