"""The copies of battery saves that bridges make. bridges/emulua/machine/copies.lua writes them."""

from dataclasses import dataclass
from pathlib import Path

from emulua import identity
from emulua.errors import EmuluaError
from emulua.link.messages import Card
from emulua.paths import Home

_ID_DIGITS = 8


@dataclass
class Copy:
    id: str
    #: Local time.
    time: str
    rom: str
    #: "person", or "snippet" for a save that the game wrote while snippets played it.
    maker: str
    #: The emulator and the ROM's hash.
    game: str
    file: Path
    #: The name of the game's files in `saves/launched`, if a launched emulator made it.
    launched: str
    identity: str | None

    def is_of(self, card: Card) -> bool:
        # A game's name for its files is its emulator, perhaps a core, and the end of its hash.
        return self.game.startswith(card.kind) and self.game.endswith(f"-{(card.rom_hash or '?').lower()[-12:]}")

    def is_of_same_game(self, home: Home, card: Card) -> bool:
        """On whichever emulator."""
        own = self.identity or identity.find(home, _hash_in(self.game), identity.file_of(card))
        return own is not None and own == identity.of_card(home, card)


def _hash_in(game: str) -> str:
    return game.rpartition("-")[2]


def read_all(home: Home) -> list[Copy]:
    """Oldest first."""
    copies = []
    for index in home.saves.glob("*.txt"):
        game = identity.find(home, _hash_in(index.stem))
        for line in index.read_text("utf-8", "replace").splitlines():
            match line.split("\t"):
                case [time, digest, maker, launched, rom] if digest.isalnum():
                    file = index.with_suffix(f".{digest}.sav")
                    if file.exists():
                        copies.append(Copy(digest[:_ID_DIGITS], time, rom, maker, index.stem, file, launched, game))
    return sorted(copies, key=lambda copy: copy.time)


def put_back(home: Home, copy_id: str, emulator: str | None) -> str:
    """Say where the copy went: into the emulator named, or the one that has its game, or its next launch."""
    from emulua import api
    from emulua.link.cards import Cards

    copies = [copy for copy in read_all(home) if copy.id == copy_id.lower()]
    if not copies:
        raise EmuluaError(f"there is no copy {copy_id}; `emulua saves` lists them")
    copy, cards = copies[-1], [Cards(home, "cli").choose(emulator)] if emulator else Cards(home).public()
    same = [card for card in cards if any(each.is_of(card) for each in copies)]
    elsewhere = [card for card in cards if any(each.is_of_same_game(home, card) for each in copies)]
    builds = [card for card in cards if any(each.rom == card.rom for each in copies)]
    # A launched game's copy has a place of its own, so it replaces another emulator's save only when that is named.
    targets = same or (elsewhere if emulator or not copy.launched else []) or (builds if emulator else [])
    if len(targets) > 1:
        raise EmuluaError(f"{' and '.join(card.id for card in targets)} have this game; name one with --emulator")
    if targets:
        with api.connect(targets[0].id, via="cli") as game:
            game.service(f"service.put_save_back(..., {'false' if same else 'true'})", copy.file.read_bytes())
            return f"{copy.id} is in the battery memory of {game.id}; reset the game for it to read the save"
    if emulator:
        raise EmuluaError(f"{copy.id} is a save of {copy.rom}, and {cards[0].id} has {cards[0].rom or 'no game'}")
    has = "this game" if elsewhere else "another ROM of that name"
    other = "".join(f" ({card.id} has {has}; --emulator puts it there)" for card in (elsewhere or builds)[:1])
    if not copy.launched:
        raise EmuluaError(f"open {copy.rom} with the bridge loaded first{other}, or take the file itself: {copy.file}")
    (home.launched_saves / f"{Path(copy.launched).name}.next").write_bytes(copy.file.read_bytes())
    return f"the next launch of {copy.rom} starts with {copy.id}{other}"
