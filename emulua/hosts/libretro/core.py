"""A libretro core, through ctypes. The numbers and structures are those of libretro.h."""

import ctypes
import os
import threading
import time
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_double, c_float, c_int16, c_size_t, c_uint, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from emulua.errors import EmuluaError
from emulua.hosts.libretro import states

SAVE_RAM, CLOCK, WORK_RAM, VIDEO_RAM = range(4)
#: Python cannot interrupt a core, so one that takes longer over a single call ends its process.
HUNG_SECONDS = 20

_JOYPAD, _ALL_BUTTONS, _EXPERIMENTAL = 1, 256, 0x10000
_PIXELS = ("BGR;15", "BGRX", "BGR;16")


def _structure(**fields: Any) -> Any:
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


_Info = _structure(name=c_char_p, version=c_char_p, extensions=c_char_p, needs_path=c_bool, no_unzip=c_bool)
_Game = _structure(path=c_char_p, data=c_char_p, size=c_size_t, meta=c_char_p)
_Geometry = _structure(width=c_uint, height=c_uint, most_width=c_uint, most_height=c_uint, aspect=c_float)
_Av = _structure(geometry=_Geometry, fps=c_double, sample_rate=c_double)
_Variable = _structure(key=c_char_p, value=c_char_p)
_Button = _structure(port=c_uint, device=c_uint, index=c_uint, id=c_uint, name=c_char_p)
_Span = _structure(
    flags=ctypes.c_uint64,
    pointer=c_void_p,
    offset=c_size_t,
    start=c_size_t,
    select=c_size_t,
    disconnect=c_size_t,
    length=c_size_t,
    space=c_char_p,
)
_Map = _structure(spans=POINTER(_Span), count=c_uint)

_RESULTS = {
    "load_game": c_bool,
    "serialize": c_bool,
    "unserialize": c_bool,
    "serialize_size": c_size_t,
    "get_memory_size": c_size_t,
    "get_memory_data": c_void_p,
}


def _view(pointer: int, length: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * length).from_address(pointer)).cast("B")


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


# A core may say that a picture is the same as the last, so a game at 15 Hz needs so many to show one.
_DRAWN = 4


class Core:
    """A process can have only one, as cores keep their state in globals."""

    def __init__(self, path: Path) -> None:
        try:
            self._library = ctypes.CDLL(str(path))
            for name, result in _RESULTS.items():
                getattr(self._library, f"retro_{name}").restype = result
        except (OSError, AttributeError) as error:
            raise EmuluaError(f"{path.name} is not a libretro core for this machine: {error}") from error
        info = _Info()
        self._library.retro_get_system_info(ctypes.byref(info))
        self.name, self.version, self.needs_path = _text(info.name), _text(info.version), bool(info.needs_path)
        self.suffixes = [f".{extension}" for extension in _text(info.extensions).lower().split("|")]
        self._pads = [0] * 8
        #: By port, the id of each button that the core has named.
        self.buttons: dict[int, dict[str, int]] = {}
        #: By bus address, what the core's memory map shows. Like `memory`, it lasts until the game is unloaded.
        self.spans: list[tuple[int, memoryview]] = []
        self.fps, self.complaint = 60.0, ""
        self._options: dict[bytes, bytes] = {}
        self._pixel_format, self._pixels, self._shape = _PIXELS[0], b"", (0, 0, 0)
        self._calls, self._busy, self._drawing = 0, False, True
        # Some cores ask hundreds of times a frame, and the cache answers without running Python.
        self._answers = cache(self._input)

    def start(self, system_folder: Path, save_folder: Path) -> None:
        self._folders = {9: os.fsencode(system_folder), 31: os.fsencode(save_folder)}
        # A call of Python for each sample would cost more than the frame. This C function does nothing.
        nothing = ctypes.pythonapi.Py_IsInitialized
        self._callbacks = {
            "environment": CFUNCTYPE(c_bool, c_uint, c_void_p)(self._environment),
            "video_refresh": CFUNCTYPE(None, c_void_p, c_uint, c_uint, c_size_t)(self._draw),
            "audio_sample": nothing,
            "audio_sample_batch": CFUNCTYPE(c_size_t, c_void_p, c_size_t)(lambda _, frames: frames),
            "input_poll": nothing,
            "input_state": CFUNCTYPE(c_int16, c_uint, c_uint, c_uint, c_uint)(self._answers),
        }
        self._nothing = ctypes.cast(nothing, c_void_p).value
        for name, callback in self._callbacks.items():
            getattr(self._library, f"retro_set_{name}")(callback)
        threading.Thread(target=self._watch, daemon=True).start()
        self._call("init")

    def _watch(self) -> None:
        """It counts its own turns, so that a sleeping laptop is no hang."""
        seen, still = 0, 0
        while still < HUNG_SECONDS:
            time.sleep(1)
            seen, still = self._calls, still + 1 if self._busy and seen == self._calls else 0
        os.write(2, f"the core {self.name} has hung for {HUNG_SECONDS} s\n".encode())
        os._exit(1)

    def _call(self, name: str, *arguments: object) -> Any:
        self._calls, self._busy = self._calls + 1, True
        result = getattr(self._library, f"retro_{name}")(*arguments)
        self._busy = False
        return result

    def _environment(self, command: int, data: int | None) -> bool:
        match command & ~_EXPERIMENTAL, data:
            case 51, _:  # GET_INPUT_BITMASKS
                return True
            case _, None:
                return False
            case 3, int(at):  # GET_CAN_DUPE
                c_bool.from_address(at).value = True
            case 6, int(at):  # SET_MESSAGE
                self.complaint = _text(c_char_p.from_address(at).value)
            case (9 | 31) as folder, int(at):  # GET_SYSTEM_DIRECTORY, GET_SAVE_DIRECTORY
                c_char_p.from_address(at).value = self._folders[folder]
            case 10, int(at) if c_uint.from_address(at).value < len(_PIXELS):  # SET_PIXEL_FORMAT
                self._pixel_format = _PIXELS[c_uint.from_address(at).value]
            case 11, int(at):  # SET_INPUT_DESCRIPTORS
                self.buttons = {}
                for button in _until_empty(_Button, at, "name"):
                    if button.device == _JOYPAD:
                        self.buttons.setdefault(button.port, {})[_text(button.name)] = button.id
            case 15, int(at):  # GET_VARIABLE
                variable = _Variable.from_address(at)
                variable.value = self._options.get(variable.key)
                return variable.value is not None
            case 16, int(at):  # SET_VARIABLES, each as "Title; default|other"
                for variable in _until_empty(_Variable, at, "key"):
                    self._options.setdefault(variable.key, (variable.value or b"").partition(b"; ")[2].split(b"|")[0])
            case 17, int(at):  # GET_VARIABLE_UPDATE
                c_bool.from_address(at).value = False
            case 27, int(at):  # GET_LOG_INTERFACE, without which some cores crash
                c_void_p.from_address(at).value = self._nothing
            case 47, int(at):  # GET_AUDIO_VIDEO_ENABLE, with bit 0 for the picture; nobody hears the sound
                c_uint.from_address(at).value = self._drawing
            case 36, int(at):  # SET_MEMORY_MAPS
                table = _Map.from_address(at)
                spans = (span for span in table.spans[: table.count] if span.pointer and span.length)
                self.spans = [(span.start, _view(span.pointer + span.offset, span.length)) for span in spans]
            case _:
                return False
        return True

    def _draw(self, pointer: int | None, width: int, height: int, pitch: int) -> None:
        if pointer:  # Otherwise the picture is as before. The last row may end with its pixels.
            size = pitch * (height - 1) + width * (4 if self._pixel_format == "BGRX" else 2)
            self._pixels, self._shape = ctypes.string_at(pointer, size), (width, height, pitch)

    def set_pad(self, port: int, down: int) -> None:
        """With a bit for each button that is down."""
        self._pads[port] = down
        self._answers.cache_clear()

    def _input(self, port: int, device: int, index: int, button: int) -> int:
        down = self._pads[port] if device & 0xFF == _JOYPAD and port < len(self._pads) else 0
        return down if button == _ALL_BUTTONS else down >> button & 1

    def load(self, path: Path, data: bytes | None, ports: int) -> bool:
        self._game, self.spans = _Game(os.fsencode(path), data, len(data or b"")), []
        if not self._call("load_game", ctypes.byref(self._game)):
            return False
        for port in range(ports):
            self._call("set_controller_port_device", port, _JOYPAD)
        av = _Av()
        self._call("get_system_av_info", ctypes.byref(av))
        self.fps = av.fps or self.fps
        if not self._pixels:
            self._shape = (av.geometry.width, av.geometry.height, 0)
        return True

    def unload(self) -> None:
        self.spans = []
        self._call("unload_game")

    def run(self, unseen: int = 0) -> None:
        """One frame, after so many whose picture nobody will get."""
        for left in range(unseen, -1, -1):
            self._drawing = left < _DRAWN
            self._call("run")

    def reset(self) -> None:
        self._call("reset")

    def memory(self, kind: int) -> memoryview | None:
        pointer, size = self._call("get_memory_data", kind), self._call("get_memory_size", kind)
        return _view(pointer, size) if pointer and size else None

    def save_state(self) -> bytes | None:
        state = ctypes.create_string_buffer(self._call("serialize_size"))
        return state.raw if len(state) and self._call("serialize", state, c_size_t(len(state))) else None

    def load_state(self, state: bytes) -> bool:
        state = states.loadable(self.name, state)
        return bool(self._call("unserialize", state, c_size_t(len(state))))

    def picture(self) -> bytes:
        """A BMP file. It is black until the first frame."""
        from io import BytesIO

        from PIL import Image

        (width, height, pitch), file = self._shape, BytesIO()
        image = Image.new("RGB", (width, height))
        if self._pixels:
            image.frombytes(self._pixels.ljust(pitch * height, b"\0"), "raw", self._pixel_format, pitch)
        image.save(file, "BMP")
        return file.getvalue()


def _until_empty(structure: Any, at: int, field: str) -> list[Any]:
    items = []
    while getattr(item := structure.from_address(at), field) is not None:
        items.append(item)
        at += ctypes.sizeof(structure)
    return items
