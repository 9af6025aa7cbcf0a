"""The services that read and write patches and ROM files. An image is the ROM's file as patches have made it."""

import zlib
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from emulua import roms
from emulua.services import consoles
from emulua.services.patching import bps, ips
from emulua.services.patching.runs import MOST_BYTES, Run, differences

_COPIER = 512
# Each run becomes a patch of the bridge's, so near ones are joined.
_JOINED = 256
_OTHER_FORMATS = {
    b"UPS1": "UPS",
    b"PPF": "PPF",
    b"APS1": "APS",
    b"\xd6\xc3\xc4": "xdelta",
    b"PK\3\4": "a zip",
    b"7z\xbc": "a 7z archive",
    b"Rar!": "a RAR archive",
}


class Change(NamedTuple):
    """A page of the file that patches have touched."""

    offset: int
    old: bytes
    new: bytes


def _runs(changes: list[Change]) -> list[Run]:
    runs: list[tuple[int, bytearray]] = []
    for offset, data in (run for at, old, new in sorted(changes) for run in differences(old, new, at)):
        if runs and runs[-1][0] + len(runs[-1][1]) == offset:
            runs[-1][1].extend(data)
        else:
            runs.append((offset, bytearray(data)))
    return [Run(offset, bytes(data)) for offset, data in runs]


def _original(image: bytes, changes: list[Change]) -> bytes:
    original = bytearray(image)
    for offset, old, _ in changes:
        original[offset : offset + len(old)] = old
    return bytes(original[: len(image)])


def export(changes: list[Change], image: bytes | None = None) -> dict[str, Any]:
    """BPS if there is an image, of which it needs the checksum; or else IPS."""

    def byte_at(offset: int) -> int:
        return next(new[offset - start] for start, _, new in changes if start <= offset < start + len(new))

    runs = _runs(changes)
    patch = bps.write(runs, _original(image, changes), image) if image else ips.write(runs, byte_at)
    return {"patch": patch, "changed": sum(len(run.data) for run in runs)}


def repairs(system: str, image: bytes, header: int) -> list[Run]:
    """What makes the checksums in the cartridge's header right."""
    rom = bytearray(image[header:])
    if sums := consoles.find(system, "header"):
        sums.repair(rom)
    return differences(image[header:], bytes(rom), header)


def unzip(archive: bytes) -> bytes:
    return roms.unzip(Path("the ROM's zip"), BytesIO(archive))[1]


def _apply_bps(data: bytes, image: bytes, header: int, changes: list[Change]) -> bytes:
    patch, original = bps.Patch(data), _original(image, changes)
    for base in (image, original):
        # It may have been made without the file's header, or with a copier's that this file lacks.
        for lead in (base[:header], b"", bytes(_COPIER)):
            source = lead + base[header:]
            if zlib.crc32(source) == patch.target_crc and base is image:
                raise ValueError("the ROM has that patch already")
            if patch.fits(source):
                made = patch.apply(source)
                made = made if source == base else base[:header] + made[len(lead) :]
                if base is image:
                    return made
                merged = bytearray(image[: len(made)] + made[len(image) :])
                for offset, run in differences(base[: len(made)], made[: len(base)]):
                    merged[offset : offset + len(run)] = run
                return bytes(merged)
    raise ValueError(
        f"the patch is for another ROM, with CRC32 {patch.source_crc:08X} and {patch.source_size} bytes; this one has "
        f"{zlib.crc32(original):08X} and {len(original)}"
    )


def _apply_ips(data: bytes, system: str, image: bytes, header: int, copier: bool, made_for: int | None) -> bytes:
    """It says nothing of its ROM. But if it sets the cartridge's checksum, that shows whether it fits."""
    sums = consoles.find(system, "header")
    where, rom = sums and sums.whole_sum(image[header:]), image[header:]

    def applied(size: int) -> bytes:
        made = ips.apply(data, image if size == header else bytes(size) + rom)
        return made if size == header else image[:header] + made[size:]

    if made_for is not None or not where:
        return applied(header if made_for is None else made_for)
    results = [applied(size) for size in (header, _COPIER - header)[: 1 + copier]]
    summed = [made for made in results if made[header:][where] != rom[where]]
    if right := [made for made in summed if not repairs(system, made, header)]:
        return right[0]
    if summed and summed[0] is results[0]:
        raise ValueError(
            "the checksum that the patch sets does not fit, so it is for another ROM, or goes with another patch; "
            f"{{header = {header}}} applies it anyway"
        )
    other = _COPIER - header
    if copier and results[0] != image and ips.wastes(data, image) and not ips.wastes(data, bytes(other) + rom):
        raise ValueError(
            f"the patch seems to be for a file with a header of {other} bytes, and this one's has {header}; say which, "
            f"as in {{header = {other}}}"
        )
    return results[0]


def apply(
    patch: bytes,
    system: str,
    image: bytes,
    header: int,
    changes: list[Change],
    copier: bool = False,
    made_for: int | None = None,
    whole: bool = False,
) -> dict[str, Any]:
    """Gives the new image if `whole`, and otherwise its size and the runs in which it differs."""
    if len(patch) > MOST_BYTES:
        raise ValueError(f"the patch is over the limit of {MOST_BYTES >> 20} MiB")
    if patch.startswith(bps.MAGIC):
        made = _apply_bps(patch, image, header, changes)
    elif patch.startswith(ips.MAGIC):
        made = _apply_ips(patch, system, image, header, copier, made_for)
    else:
        kind = next((f", but {name}" for mark, name in _OTHER_FORMATS.items() if patch.startswith(mark)), "")
        raise ValueError(f"that file is no IPS or BPS patch{kind}")
    if made == image:
        raise ValueError("the ROM has that patch already")
    if whole:
        return {"image": made}
    same_size = len(made) == len(image)
    changed = sum(len(run.data) for run in differences(image, made)) if same_size else 0
    return {"size": len(made), "changed": changed, "runs": differences(image, made, gap=_JOINED) if same_size else []}
