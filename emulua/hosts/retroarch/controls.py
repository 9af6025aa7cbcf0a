"""Pausing RetroArch, advancing it, and its network pad. It tells neither whether it is paused nor which frame it is
at. So whether the game runs is seen in its memory, and a frame is exact only because each hotkey gets its own poll."""

import socket
import struct
import time
from collections.abc import Callable

from emulua.hosts.retroarch.commands import Commands
from emulua.hosts.retroarch.memories import Memories

_PAD_PACKET, _JOYPAD = struct.Struct("=iiiiH2x"), 1
# A game at 30 Hz, or one that lags, changes its memory within so many polls.
_POLLS_TO_MOVE = 5
_WATCH_SECONDS = 0.1


class Controls:
    def __init__(self, commands: Commands, memories: Memories, await_end_of_poll: Callable[[], None]) -> None:
        self._commands, self._memories, self._await_end_of_poll = commands, memories, await_end_of_poll
        #: emulua has the game standing, and whether it ran before.
        self.holding = self._was_running = False
        self._last_seen: tuple[float, int, bytes] | None = None
        #: By the UDP port of each player's pad: the buttons that should be down, and those that are.
        self.pads: dict[int, int] = {}
        self._sent: dict[int, int] = {}
        self._pad_socket = socket.socket(type=socket.SOCK_DGRAM)

    def _poll(self, *hotkeys: str) -> None:
        self._commands.ask("\n".join([*hotkeys, "VERSION"]))
        self._await_end_of_poll()

    def hotkeys(self, *names: str) -> None:
        """A hotkey counts only after a poll without it, so one follows."""
        self._last_seen = None
        self._memories.forget()
        self._poll(*names)
        self._poll()

    def _is_running(self, polls: int) -> bool:
        first = self._memories.sample()
        for _ in range(polls):
            self._await_end_of_poll()
            if self._memories.sample() != first:
                return True
        return False

    def pause(self) -> bool:
        """False if the game stood already: frame advance is the only sure pause, and would then move it on."""
        if self.holding:
            return True
        self._was_running = self._is_running(_POLLS_TO_MOVE)
        self._await_end_of_poll()
        if self._was_running:
            self.hotkeys("FRAMEADVANCE")
        self._memories.forget()
        self.holding, self._last_seen = True, None
        return self._was_running

    def resume(self) -> None:
        """Leave it as the person had it."""
        if self.holding and self._was_running and not self._is_running(2):
            self._await_end_of_poll()
            self.hotkeys("PAUSE_TOGGLE")
        self.holding = False

    def let_go(self) -> None:
        """Another game is there, which emulua has not paused."""
        self.holding = False

    def has_moved(self) -> bool:
        """Whether the person has moved a game that emulua holds. It looks only now and then."""
        before, now = self._last_seen, time.monotonic()
        if before and now < before[0] + _WATCH_SECONDS:
            return False
        self._last_seen = now, self._memories.writes, self._memories.sample()
        self._await_end_of_poll()
        if before and before[1] == self._last_seen[1] and before[2] != self._last_seen[2]:
            self.holding = False
            self._memories.forget()
        return not self.holding

    def send_pads(self) -> None:
        """RetroArch takes one packet from each pad in a poll, and answers none."""
        most = 0
        for port, down in self.pads.items():
            changed = [button for button in range(16) if (down ^ self._sent.get(port, 0)) >> button & 1]
            for button in changed:
                packet = _PAD_PACKET.pack(0, _JOYPAD, 0, button, down >> button & 1)
                self._pad_socket.sendto(packet, ("127.0.0.1", port))
            self._sent[port], most = down, max(most, len(changed))
        for _ in range(most + 1 if most and self.holding else 0):
            self._poll()

    def advance(self) -> None:
        self.send_pads()
        self.hotkeys("FRAMEADVANCE")
