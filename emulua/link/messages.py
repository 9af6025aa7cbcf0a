"""What travels in packets. Everything that comes from a bridge is validated here."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from emulua.errors import ProtocolError

Outcome = Literal["ok", "did_not_run", "failed", "stopped", "unknown"]

#: How the launch token of a throw-away emulator begins.
PRIVATE = "private"
MOST_VALUES_BYTES = 192 * 1024 * 1024


@dataclass
class Request:
    code: str
    description: str
    timeout_ms: int = 10_000
    #: How large the returned values may be, encoded, to be sent beside their text. A check needs them whole.
    values_bytes: int = 64 * 1024 * 1024
    #: The caps on a reply's text and pictures are meant for models; a person or a program gets wider ones.
    roomy: bool = False
    #: The journal's number; 0 for a quiet request.
    seq: int = 0
    #: Run among fresh globals, with `mcp` and `service` only, so that no snippet can have changed them.
    pristine: bool = False
    #: They are for the next reply.
    leave_notices: bool = False
    #: Not a user's call: it leaves notices, and is not journalled or logged.
    quiet: bool = False
    #: Load saved states even if they were made with another ROM.
    any_rom: bool = False
    unsafe: bool = False
    #: The number of the recorded call that this one repeats, by which the history names it.
    replays: int | None = None
    #: For a replay: the folder in `scratch/` that takes whatever it writes.
    scratch: str | None = None
    #: The whole path of the file that the code is from. It may read what lies in that folder.
    script: str | None = None
    #: What the code gets as `...`.
    data: bytes | None = None


class Message(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Card(Message):
    """What a bridge says about itself, in a file."""

    id: str = Field(pattern=r"^[\w-]+$")
    boot: str = Field(pattern=r"^[0-9a-f]+$")
    kind: str
    name: str
    version: str
    pid: int = Field(ge=0, lt=2**31)
    port: int | None = Field(default=None, gt=0, lt=65536)
    windowless: bool = False
    #: Its window keeps a thread busy while it waits for a hold to end, which the bridge cannot always see.
    window_spins: bool = False
    #: Stands for the version of the installed files that it was loaded from.
    installed: str | None = None
    launch: str | None = Field(default=None, pattern=r"^\w+$")
    #: How often that launch has been reloaded.
    reloads: int | None = None
    #: For a side process, the port of the person's emulator that it has attached to.
    attached: int | None = None
    system: str | None = None
    rom: str | None = None
    rom_hash: str | None = None
    rom_path: str | None = None
    #: For a launched emulator, the copy that it runs on; `rom_path` is then the user's file.
    rom_copy: str | None = Field(default=None, exclude=True)
    #: The size and time of the user's file when it was copied.
    rom_stamp: str | None = Field(default=None, exclude=True)
    held: bool = False
    asleep: Literal["paused", "no game"] | None = None

    @property
    def private(self) -> bool:
        """A throw-away emulator, which only a client that knows its id may use."""
        return (self.launch or "").startswith(PRIVATE)

    def describe(self) -> str:
        state = self.asleep or ("held" if self.held else "running")
        told = f", {state}" * (self.held or not self.attached)  # RetroArch and PCSX2 may be paused unseen.
        game = f"{self.rom} ({self.system}){told}" if self.rom and state != "no game" else "no game"
        origin = ", no window" * self.windowless + ", launched by emulua" * bool(self.launch)
        origin = f", attached on port {self.attached}" if self.attached else origin
        return f"{self.id}: {self.name} {self.version}, {game}{origin}"

    def farewell(self) -> str:
        return f"detached {self.id}; {self.name} runs on" if self.attached else f"stopped {self.id}"


class Checkpoint(Message):
    state: bytes
    #: What existed when it was taken, and a replay will lack.
    globals: list[str]
    callbacks: int
    #: The cartridge has a clock that this emulator takes from the wall.
    wall_clock: bool = False


class Stop(Message):
    """Why the bridge stopped a call, or would not start it."""

    reason: str
    #: The client asked for it, and knows the reason better.
    withdrawn: bool = False
    line: int | None = None
    traceback: str = ""

    def describe(self, asked_for: str | None) -> str:
        reason = asked_for if self.withdrawn and asked_for else self.reason
        return f"snippet:{self.line}: " * (self.line is not None) + f"{reason}\n{self.traceback}".rstrip("\n")


class Reply(Message):
    seq: int
    outcome: Outcome
    text: str
    stop: Stop | None = None
    output: str = ""
    notices: list[str] = []
    pictures: list[bytes] = []
    values: bytes | None = None
    values_problem: str | None = None
    cut: bool = False
    #: Of all the printed lines, if they were cut.
    output_digest: str | None = None
    start_frame: int | None = None
    frame: int | None = None
    held: bool = False
    #: The frames are the clock's, 60 to a second, as the emulator counts none.
    by_clock: bool = False
    #: The hold lasts only while this client does.
    holding: bool = False
    callbacks: int = 0
    errors: int = 0
    rom_hash: str | None = None
    #: The call that has the checkpoint from which this one can be replayed exactly.
    stretch: int | None = None
    checkpoint: Checkpoint | None = None
    #: Those that the call loaded, and that its stretch had not saved or loaded before.
    states: list[bytes] = []
    #: It used history from before that checkpoint, which a replay does not have.
    looked_back: bool = False


class Question(Message):
    """A snippet, or spawned work, asks for one of `emulua.services`."""

    id: int
    service: str
    #: MessagePack: a list that holds one map.
    arguments: bytes


def validate[M: Message](model: type[M], message: dict[str, Any]) -> M:
    try:
        return model.model_validate(message)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise ProtocolError(f"the bridge sent a bad {model.__name__}: {field}: {first['msg']}") from error
