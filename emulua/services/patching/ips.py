"""IPS: records of an offset and bytes, with no checksum."""

from collections.abc import Callable, Iterable

from emulua.services.patching.runs import MOST_BYTES, DamagedError, Run

MAGIC, _END = b"PATCH", b"EOF"
_OFFSETS, _LONGEST = 1 << 24, 0xFFFF


def write(runs: Iterable[Run], byte_at: Callable[[int], int]) -> bytes:
    """`byte_at` gives a byte of the patched file, for a record whose offset would spell the patch's end."""
    records = []
    for offset, data in runs:
        if offset + len(data) > _OFFSETS:
            raise ValueError(
                f"file offset 0x{max(offset, _OFFSETS):X} is outside the 16 MiB that IPS can address; use BPS"
            )
        at = 0
        while at < len(data):
            before = bytes([byte_at(offset + at - 1)]) if offset + at == int.from_bytes(_END) else b""
            part = before + data[at : at + _LONGEST - len(before)]
            records += [(offset + at - len(before)).to_bytes(3), len(part).to_bytes(2), part]
            at += len(part) - len(before)
    return b"".join([MAGIC, *records, _END])


def apply(patch: bytes, source: bytes) -> bytes:
    target, at, written = bytearray(source), len(MAGIC), 0
    # The end may be followed by a size to cut the file to. With more, it is a record's offset.
    while patch[at : at + 3] != _END or len(patch) - at not in (3, 6):
        offset, size = divmod(int.from_bytes(patch[at : at + 5]), 0x10000)
        start, at = at + 5, at + 5 + (size or 3)
        if at + 3 > len(patch):
            ended = patch[start - 5 : start - 2] == _END
            raise DamagedError("other bytes follow its end" if ended else "it ends early")
        data = patch[start:at] if size else patch[at - 1 : at] * int.from_bytes(patch[start : start + 2])
        target += bytes(max(offset - len(target), 0))
        target[offset : offset + len(data)] = data
        if (written := written + len(data)) > MOST_BYTES:
            raise ValueError(f"the patch writes over the limit of {MOST_BYTES >> 20} MiB")
    return bytes(target[: int.from_bytes(patch[at + 3 :])] if patch[at + 3 :] else target)
