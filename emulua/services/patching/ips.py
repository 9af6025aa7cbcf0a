"""IPS: records of an offset and bytes, with no checksum."""

from collections.abc import Callable, Iterable

from emulua.services.patching.runs import MOST_BYTES, DamagedError, Run

MAGIC, _END = b"PATCH", b"EOF"
_OFFSETS, _LONGEST = 1 << 24, 0xFFFF
# Each record counts as at least so much, which allows three quarters of a million.
_RECORD_BYTES = 64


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


def read(patch: bytes) -> tuple[list[Run], int | None]:
    """Its records, and the size to which it cuts the file."""
    records, at, written = [], len(MAGIC), 0
    # The end may be followed by that size. With more, it is a record's offset.
    while patch[at : at + 3] != _END or len(patch) - at not in (3, 6):
        offset, size = divmod(int.from_bytes(patch[at : at + 5]), 0x10000)
        start, at = at + 5, at + 5 + (size or 3)
        if at + 3 > len(patch):
            ended = patch[start - 5 : start - 2] == _END
            raise DamagedError("other bytes follow its end" if ended else "it ends early")
        data = patch[start:at] if size else patch[at - 1 : at] * int.from_bytes(patch[start : start + 2])
        records.append(Run(offset, data))
        if (written := written + max(len(data), _RECORD_BYTES)) > MOST_BYTES:
            raise ValueError(f"the patch writes over the limit of {MOST_BYTES >> 20} MiB")
    return records, int.from_bytes(patch[at + 3 :]) if patch[at + 3 :] else None


def apply(patch: bytes, source: bytes) -> bytes:
    target, (records, size) = bytearray(source), read(patch)
    for offset, data in records:
        target += bytes(max(offset - len(target), 0))
        target[offset : offset + len(data)] = data
    return bytes(target[:size])


def wastes(patch: bytes, source: bytes) -> bool:
    """Whether a record begins with a byte that is there already, which no patcher would have written."""
    records = read(patch)[0]
    ends = {offset + len(data) for offset, data in records}
    return any(data and at not in ends and source[at : at + 1] == data[:1] for at, data in records)
