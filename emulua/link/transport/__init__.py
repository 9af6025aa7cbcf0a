"""Carries packets between a client and one bridge, over a socket or over files."""

from typing import Any, Literal, Protocol

Transport = Literal["file", "socket"]


class Link(Protocol):
    """Nothing here blocks for longer than it is told to, however deaf the bridge is."""

    name: Transport

    def post(self, packet: bytes) -> None:
        """Queue a packet; `receive` sends what could not go at once."""

    def receive(self, tag: str, part: int, timeout: float) -> dict[str, Any] | None:
        """That message, if it comes in time. Raises ConnectionError if it never can."""

    def wait(self, timeout: float) -> None:
        """Sleep until `receive` may have work. Another thread may use the link meanwhile."""

    def forget(self, replied: bool) -> None:
        """Nobody listens to the last request any more."""

    def close(self) -> None: ...
