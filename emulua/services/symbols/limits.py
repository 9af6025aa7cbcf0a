"""Bounds on pyelftools, which trusts its input."""

from io import BytesIO


class RefusalError(ValueError):
    """The file may be sound, and these words say why it is not read."""


class Metered(BytesIO):
    """Records can all point at one long string or table, and pyelftools would read it for each of them."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._left = 8 * len(data) + (4 << 20)

    def read(self, size: int | None = -1, /) -> bytes:
        data = BytesIO.read(self, size)
        self._left -= len(data)
        if self._left < 0:
            raise ValueError("its records overlap")
        return data
