"""What both formats of patch share."""

from typing import NamedTuple

import numpy as np

#: Of a patch, and of the ROM that it makes. The largest cartridges have 32 MiB.
MOST_BYTES = 48 << 20


class DamagedError(ValueError):
    def __init__(self, how: str) -> None:
        super().__init__(f"the patch is damaged: {how}")


class Run(NamedTuple):
    offset: int
    data: bytes


def differences(old: bytes, new: bytes, start: int = 0, gap: int = 0) -> list[Run]:
    """Of two strings of one length. Runs with up to `gap` equal bytes between them are joined."""
    differs = np.frombuffer(old, np.uint8) != np.frombuffer(new, np.uint8)
    firsts, stops = np.flatnonzero(np.diff(differs, prepend=False, append=False)).reshape(-1, 2).T
    if not len(firsts):
        return []
    apart = firsts[1:] - stops[:-1] > gap
    spans = zip(firsts[np.r_[True, apart]].tolist(), stops[np.r_[apart, True]].tolist(), strict=True)
    return [Run(start + first, new[first:stop]) for first, stop in spans]
