"""Cheat codes, as people type them. Each console's `cheats` has its devices."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from pydantic import BaseModel

from emulua.services import consoles

_LONGEST = 20_000
_MOST_GROUPS = 3
#: A hex digit, or a letter that is typed for one.
DIGIT = "[0-9A-FOI]"


class Cartridge(BaseModel):
    rom_size: int
    #: What comes before the ROM in its file.
    header: bytes = b""


class Target(BaseModel):
    """A byte that a code is to be made for."""

    address: int
    value: int
    region: str | None = None
    offset: int = 0
    #: Other banks can be at that address.
    banked: bool = False
    #: For the ROM, what the cartridge has there.
    old: int = 0


@dataclass
class Effect:
    address: int
    data: bytes
    #: It is for the ROM, and only where that has this byte.
    compare: int | None = None
    #: For RAM in one bank.
    region: str | None = None
    offset: int | None = None
    #: Each offset that the cartridge can switch to that address; and one which, if it is there now, always is.
    offsets: list[int] | None = None
    fixed: int | None = None


@dataclass(frozen=True)
class Form:
    """One way in which a code is written."""

    #: For capitals, with "-" for any gap.
    pattern: str
    #: Its groups are joined with this, for a name.
    joint: str
    decode: Callable[..., list[Effect]]
    #: What is meant by characters that are typed by mistake.
    slips: dict[int, int] = field(default_factory=lambda: str.maketrans("OI", "01"))


def _codes(text: str, forms: list[Form]) -> Iterator[tuple[Form, tuple[str, ...]]]:
    text = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", text).upper())
    words = re.findall(r"[^\s+,;/\ufeff\u200b\"'`]+", re.sub(r"\s*([-:?])\s*", r"\1", text))
    while words:
        # Gaps part codes as well as their groups, so the longest that is a code counts.
        joined = (("-".join(words[:count]), count) for count in range(min(len(words), _MOST_GROUPS), 0, -1))
        matches = ((form, re.fullmatch(form.pattern, code), count) for code, count in joined for form in forms)
        form, match, count = next((found for found in matches if found[1]), (None, None, 0))
        if not (form and match):
            raise LookupError(words[0])
        yield form, tuple(group.translate(form.slips) for group in match.groups() if group)
        del words[:count]


def decode(system: str, code: str, cartridge: Cartridge) -> dict[str, Any]:
    devices, names, effects = consoles.part(system, "cheats"), [], []
    if len(code) > _LONGEST:
        raise ValueError(f"a cheat takes at most {_LONGEST} characters")
    try:
        for form, groups in _codes(code, devices.FORMS):
            names.append(form.joint.join(groups))
            effects += [asdict(effect) | {"code": names[-1]} for effect in form.decode(cartridge, *groups)]
    except LookupError as error:
        raise ValueError(f"{error.args[0][:40]!r} is no {system} code; they look like {devices.EXAMPLES}") from error
    if not effects:
        raise ValueError(f"that has no code that changes anything; they look like {devices.EXAMPLES}")
    return {"name": "+".join(names), "effects": effects}


def encode(system: str, targets: list[Target]) -> str:
    return "+".join(consoles.part(system, "cheats").encode(targets))


def shuffled(bits: str, order: str, wanted: str) -> str:
    """Each letter of `order` names one of the bits."""
    return "".join(bits[order.index(name)] for name in wanted)
