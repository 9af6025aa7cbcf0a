"""How a call ended, and how that is shown."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgpack

from emulua.errors import EmuluaError
from emulua.link.messages import Outcome, Reply

VERDICTS: dict[Outcome, str] = {
    "ok": "ok",
    "did_not_run": "did not run",
    "failed": "failed partway",
    "stopped": "was stopped",
    "unknown": "outcome unknown",
}


@dataclass(frozen=True)
class Opaque:
    """A Lua value that has no Python form: a function, a coroutine, userdata, or a cycle."""

    name: str


@dataclass(repr=False)
class Result:
    reply: Reply
    #: Screenshots as PNG files, at the console's own size.
    pictures: list[bytes] = field(default_factory=list)
    #: The id of the emulator that took the call, if others are connected.
    emulator: str | None = None

    def __repr__(self) -> str:
        return f"<Result #{self.seq} {self.outcome}: {self.text[:200]}>"

    @property
    def seq(self) -> int:
        """The call's number in the journal and the emulator's console."""
        return self.reply.seq

    @property
    def outcome(self) -> Outcome:
        return self.reply.outcome

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"

    @property
    def text(self) -> str:
        """The returned values as Lua, or the error."""
        return self.reply.text

    @property
    def output(self) -> str:
        """What the snippet printed."""
        return self.reply.output

    @property
    def notices(self) -> list[str]:
        """What happened since the last call: callbacks' output and errors, and the end of a hold."""
        return self.reply.notices

    @property
    def frame(self) -> int | None:
        return self.reply.frame

    @property
    def held(self) -> bool:
        return self.reply.held

    @cached_property
    def values(self) -> tuple[Any, ...]:
        """Every returned value. Lists and empty tables are lists, and other tables dicts. Text is str, and
        other strings are bytes, as is always what `mcp.bytes` and `mcp.load` gave in this call."""
        if self.reply.values is None:
            raise EmuluaError(f"the call has no Python value: {self.reply.values_problem or self.body()}")
        unpacked = msgpack.unpackb(
            self.reply.values,
            strict_map_key=False,
            ext_hook=lambda _, name: Opaque(name.decode(errors="replace")),
        )
        return tuple(unpacked)

    @property
    def value(self) -> Any:
        """The first returned value, or None."""
        return self.values[0] if self.values else None

    @property
    def fingerprints(self) -> list[str]:
        """One for each picture. It depends on the pixels alone."""
        from emulua.pictures import fingerprint

        return [fingerprint(png) for png in self.pictures]

    def digest(self) -> str | None:
        """A fingerprint of the values, for when their text was cut."""
        if self.reply.values is None:
            return None
        return hashlib.sha256(msgpack.packb(_canonical(self.values))).hexdigest()

    def shown(self) -> str:
        """The values, or the error under its verdict."""
        return self.text if self.ok else f"{VERDICTS[self.outcome]}: {self.text}"

    def body(self) -> str:
        parts = [*(f"[{notice}]" for notice in self.notices), self.output, self.shown()]
        return "\n".join(part for part in parts if part)

    def trailer(self) -> str:
        reply = self.reply
        parts = [f"seq: {reply.seq}"]
        if reply.frame is not None:
            parts += [f"frame: {reply.frame}" + " (held)" * reply.held + " (by the clock)" * reply.by_clock]
            parts += [f"callbacks: {reply.callbacks}", f"bridge_errors: {reply.errors}"]
        return "  ".join(parts + [f"emulator: {self.emulator}"] * bool(self.emulator))


def _canonical(value: Any) -> Any:
    """Lua walks a table in no fixed order."""
    if isinstance(value, dict):
        return {"map": sorted(([repr(key), _canonical(item)] for key, item in value.items()), key=lambda p: p[0])}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return repr(value) if isinstance(value, Opaque) else value


class SnippetError(EmuluaError):
    """A call was sent but did not succeed; `result.outcome` says how far it got."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.body())
        self.result = result
