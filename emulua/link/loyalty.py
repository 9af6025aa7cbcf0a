"""Keeps a client with the emulator that it last launched or used, so that no call lands in another game."""

from dataclasses import dataclass, field

from emulua.errors import NoEmulatorError
from emulua.link.messages import Card
from emulua.processes import command_of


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

    def gone(self, listing: str) -> NoEmulatorError:
        return NoEmulatorError(
            f"{self.card.id}, which this client was using, has gone; to use another, name it as `emulator`:{listing}"
        )
