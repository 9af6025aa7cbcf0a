"""Keeps a client with the emulator that it last launched or used, so that no call lands in another game."""

import os
import threading
from dataclasses import dataclass, field

from emulua.errors import NoEmulatorError
from emulua.link.messages import Card
from emulua.processes import command_of, process_lives


@dataclass
class Loyalty:
    card: Card
    #: How its process was started.
    command: list[str] | None
    #: Emulators that have run beside it, and so are not its restart.
    others: set[str] = field(default_factory=set)
    #: The client itself has ended it.
    stopped: bool = False

    def is_same(self, card: Card) -> bool:
        """The same emulator, whether or not its bridge has been loaded again."""
        return card.id == self.card.id or (card.launch is not None and card.launch == self.card.launch)

    def is_restart(self, card: Card) -> bool:
        """The person has started the same program on the same game again. Nobody restarts a launched one."""
        old = self.card
        return (
            (card.kind, card.rom_hash, card.rom_path) == (old.kind, old.rom_hash, old.rom_path)
            and not (card.launch or old.launch or card.id in self.others)
            and command_of(card.pid) == self.command
        )

    def find(self, cards: list[Card]) -> Card | None:
        found = [card for card in cards if self.is_same(card)] or [card for card in cards if self.is_restart(card)]
        return found[0] if len(found) == 1 else None

    def gone(self, naming: str, listing: str) -> NoEmulatorError:
        return NoEmulatorError(
            f"{self.card.id}, which this client was using, has gone; to use another, name it {naming}:{listing}"
        )


def _has_ended(card: Card) -> bool:
    """A launch outlasts its process in a reload, and keeps its folder."""
    is_kept = os.path.isdir(os.path.dirname(card.rom_copy or ""))
    return bool(card.launch and card.pid and not (is_kept or process_lives(card.pid)))


class Used:
    """The emulators that have answered a client, and so hold Lua state of its making."""

    def __init__(self) -> None:
        self._by_id: dict[str, Loyalty] = {}
        self._lock = threading.Lock()

    def answered(self, card: Card, seen: list[Card]) -> Card | None:
        """Note an answer, with `seen` running. Gives this emulator's earlier bridge, if it has a new one."""
        with self._lock:
            before = self._by_id.pop(card.id, None) or self._take_predecessor(card, seen)
            now = before if before and before.card.id == card.id else Loyalty(card, command_of(card.pid))
            old = before.card if before else None
            now.card = card
            now.others |= {other.id for other in seen if other.id != card.id and not other.private}
            self._by_id[card.id] = now
            return old if old and old.boot != card.boot else None

    def _take_predecessor(self, card: Card, seen: list[Card]) -> Loyalty | None:
        live, found = {other.id for other in seen}, None
        for used in [used for used in self._by_id.values() if used.card.id not in live]:
            if used.is_same(card) or used.is_restart(card):
                found = self._by_id.pop(used.card.id)
            elif _has_ended(used.card):
                del self._by_id[used.card.id]  # It will have no restart.
        return found
