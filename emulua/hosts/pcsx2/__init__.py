"""A running PCSX2, as emulators/pcsx2.lua drives it."""

import logging
import time

from emulua.errors import EmuluaError
from emulua.hosts.memory import HasMemories, Memory
from emulua.hosts.pcsx2 import pine, states

_log = logging.getLogger(__name__)

# Unmapped addresses read as zeros and claim to take writes, so only the main RAM is offered.
_RAM = 32 << 20
# With nothing to do, the game is looked at this often, and for no longer than that, so other clients get their turn.
_IDLE_LOOK_SECONDS, _GLANCE_SECONDS = 2, 0.1


class Machine(HasMemories):
    def __init__(self, slot: str) -> None:
        self._pine = pine.Pine(int(slot))
        try:
            self._version = self._pine.texts(pine.VERSION)[0].removeprefix("PCSX2").strip()
        except pine.GoneError as error:
            raise EmuluaError(
                f"{error}; start it, and tick Enable under Settings > Advanced > PINE Settings"
            ) from error
        except pine.RefusedError as error:
            _log.info("an old PCSX2 tells its version only with a game: %s", error)
            self._version = "unknown"
        self._memories = {"ram": Memory(_RAM, self._pine.read, self._pine.write)}
        #: Its title, serial and CRC.
        self._game: list[str] | None = None
        self._looked = 0.0
        self.review(True)

    def version(self) -> str:
        return self._version

    def review(self, needed: bool) -> bool:
        """Notice another game, or none. False once PCSX2 has quit."""
        if not needed and time.monotonic() < self._looked + _IDLE_LOOK_SECONDS:
            self._pine.rest()
            return True
        try:
            seconds = pine.ANSWER_SECONDS if needed else _GLANCE_SECONDS
            self._game = self._pine.texts(pine.TITLE, pine.SERIAL, pine.CRC, seconds=seconds)
        except pine.GoneError as error:
            _log.info("%s", error)
            self._game = None
            return False
        except pine.RefusedError as error:
            _log.debug("%s", error)
            self._game = None
        except EmuluaError as error:
            if needed:
                raise
            _log.debug("%s", error)
        finally:
            self._looked = time.monotonic()
        return True

    def game_id(self) -> str | None:
        return " ".join(self._game) if self._game else None

    def facts(self) -> dict[str, object]:
        title, serial, crc = self._game or ("", "", "")
        return {
            "system": "PS2",
            "rom": title or serial or "the BIOS",
            # With the serial after it, it does not pass for an identity, which it is not.
            "rom_hash": f"{crc}{''.join(filter(str.isalnum, serial))}".upper().ljust(9, "0"),
            "memories": self._regions(),
            "lacks": {} if serial else {"states": "PCSX2 saves states only of a game that has a serial number"},
        }

    def save_state(self) -> bytes:
        return states.save(self._pine, self._serial())

    def load_state(self, state: bytes) -> bool:
        return states.load(self._pine, self._serial(), state)

    def _serial(self) -> str:
        return self._game[1] if self._game else ""

    def close(self) -> None:
        self._pine.close()
