"""IPS and BPS, against patchers that others have written; and the checksums of cartridges."""

import random
import struct
import zlib
from io import BytesIO

import pytest
from bps import apply as bps_apply
from bps import diff as bps_diff
from bps import io as bps_io
from hypothesis import given
from hypothesis import strategies as st
from ips_util import Patch as Ips

from emulua.services import ServiceError, call
from emulua.services.patching import bps, ips
from emulua.services.patching.runs import MOST_BYTES, Run
from tests.hosts import GAMES
from tests.test_formats import seeded

EOF_OFFSET = int.from_bytes(b"EOF")
SOURCE = random.Random(1).randbytes(600)


def their_ips(source, target):
    return bytes(Ips.create(source, target).encode())


def their_bps(source, target):
    file = BytesIO()
    bps_io.write_bps(bps_diff.diff_bytearrays(8, source, target), file)
    return file.getvalue()


def by_them(patch, source, folder):
    if patch.startswith(b"PATCH"):
        (folder / "theirs.ips").write_bytes(patch)
        return bytes(Ips.load(folder / "theirs.ips").apply(source))
    target = BytesIO()
    bps_apply.apply_to_files(BytesIO(patch), BytesIO(source), target)
    return target.getvalue()


def applied(patch, image=SOURCE, system="NES", header=0, **more):
    arguments = {"patch": patch, "system": system, "image": image, "header": header, "changes": [], "whole": True}
    return call("apply_patch", arguments | more)["image"]


def edited(source, edits):
    target = bytearray(source)
    for offset, data in edits:
        target[offset : offset + len(data)] = data
    return bytes(target)


PIECES = st.binary(min_size=1, max_size=9) | st.just(b"\7" * 40) | st.just(SOURCE[300:340]) | st.just(b"abc" * 13)
EDITS = st.lists(st.tuples(st.integers(0, 560), PIECES), min_size=1, max_size=6)


@seeded
@given(edits=EDITS)
def test_their_patchers_apply_ours(tmp_path_factory, edits):
    target, folder = edited(SOURCE, edits), tmp_path_factory.getbasetemp()
    changes = [(at, SOURCE[at : at + 200], target[at : at + 200]) for at in (400, 0, 200)]
    for image in (None, target):
        assert by_them(call("export_patch", {"changes": changes, "image": image})["patch"], SOURCE, folder) == target


@seeded
@given(EDITS, st.sampled_from([b"", b"more" * 20]))
def test_their_patches_apply_here(edits, more):
    target = edited(SOURCE, edits) + more
    for make in (their_ips, their_bps) if target != SOURCE else ():
        assert applied(make(SOURCE, target)) == target


def sealed(body):
    return body + struct.pack("<I", zlib.crc32(body))


@seeded
@given(EDITS, st.lists(st.tuples(st.integers(0, 999), st.binary(max_size=6), st.integers(0, 9)), min_size=1))
def test_a_damaged_patch_gives_a_refusal_or_what_its_checksum_promises(edits, damage):
    target = edited(SOURCE, edits) + b"!"
    for make in (their_ips, their_bps):
        patch = bytearray(make(SOURCE, target))
        for at, noise, cut in damage:
            at = 5 + at % (len(patch) - 4)
            patch[at : at + cut] = noise
        for candidate in (bytes(patch), sealed(bytes(patch[:-4]))):  # The second gets past BPS's first check.
            try:
                made = applied(candidate)
            except ServiceError as error:
                assert "service failed" not in str(error)
            else:
                assert make is their_ips or made == target


def test_every_cut_of_a_patch_is_refused():
    target = edited(SOURCE, [(3, b"abc"), (99, b"\0" * 50)])
    for patch in (their_ips(SOURCE, target), their_bps(SOURCE, target)):
        for length in range(len(patch)):
            with pytest.raises(ServiceError, match=r"damaged|no IPS or BPS"):
                applied(patch[:length])


def test_limits_and_other_formats():
    huge = bps.MAGIC + bps._number(len(SOURCE)) + bps._number(1 << 40) + b"\x80" + bytes(8)
    for patch, told in [
        (sealed(huge), "over the limit of 48 MiB"),
        (b"PATCH" + b"\0\0\0\0\0\xff\xff\1" * 1000 + b"EOF", "writes over the limit"),
        (b"PATCH" + bytes(MOST_BYTES), "is over the limit"),
        (b"UPS1", "but UPS"),
        (b"PK\3\4", "but a zip"),
        (their_bps(SOURCE[1:], SOURCE[2:]), f"another ROM, with CRC32 {zlib.crc32(SOURCE[1:]):08X}"),
        (their_bps(SOURCE[1:], SOURCE), "has that patch already"),
    ]:
        with pytest.raises(ServiceError, match=told):
            applied(patch)


@pytest.mark.parametrize(("start", "length"), [(0, 0x10000), (EOF_OFFSET, 1), (EOF_OFFSET - 0xFFFF, 0x10010)])
def test_ips_splits_long_runs_and_never_spells_its_end(tmp_path, start, length):
    source = bytes(start + length + 1)
    target = edited(source, [(start, b"\xff" * length)])
    patch = ips.write([Run(start, b"\xff" * length)], target.__getitem__)
    assert patch.count(b"EOF") == 1
    assert by_them(patch, source, tmp_path) == ips.apply(patch, source) == target


def test_ips_cannot_reach_past_16_mib():
    assert ips.write([Run(0xFFFFFF, b"\3")], None) == b"PATCH\xff\xff\xff\0\1\3EOF"
    with pytest.raises(ValueError, match="0x1000000 is outside the 16 MiB"):
        ips.write([Run(0xFFFFFF, b"ab")], None)


def repaired(system, image, header=0):
    return edited(image, call("checksums", {"system": system, "image": image, "header": header}))


@pytest.mark.parametrize(
    ("system", "name", "sums"), [("GB", "gb", (0x14D, 3)), ("GBA", "gba", (0xBD, 1)), ("SNES", "sfc", (0x7FDC, 4))]
)
def test_checksums_are_repaired(system, name, sums):
    rom = (GAMES / f"quest.{name}").read_bytes()
    assert repaired(system, edited(rom, [(sums[0], b"\1" * sums[1])])) == rom


def test_the_end_of_an_snes_rom_of_an_odd_size_counts_twice():
    rom = repaired("SNES", (GAMES / "quest.sfc").read_bytes() + b"\1" * 0x8000)
    assert int.from_bytes(rom[0x7FDE:0x7FE0], "little") == (sum(rom) + 0x8000) % 0x10000


@pytest.mark.parametrize("make", [their_ips, their_bps])
@pytest.mark.parametrize("own", [0, 512])
@pytest.mark.parametrize("theirs", [0, 512])
def test_a_copiers_header_is_allowed_for(make, own, theirs):
    rom = (GAMES / "quest.sfc").read_bytes()
    hack = repaired("SNES", edited(rom, [(0x9000, b"hack")]))
    if make is their_bps:  # Their search is slow on padding.
        patch = bps.write([Run(theirs, hack)], bytes(theirs) + rom, bytes(theirs) + hack)
    else:
        patch = make(bytes(theirs) + rom, bytes(theirs) + hack)
    assert applied(patch, b"\1" * own + rom, "SNES", own, copier=True) == b"\1" * own + hack


def test_an_ips_that_seems_to_be_for_the_other_header_is_refused():
    rom = edited((GAMES / "quest.sfc").read_bytes(), [(0x9000, b"text")])
    patch = their_ips(bytes(512) + rom, bytes(512) + edited(rom, [(0x9000, b"\xff\xff")]))
    assert applied(patch, bytes(512) + rom, "SNES", 512, copier=True)[0x9200:0x9204] == b"\xff\xffxt"
    with pytest.raises(ServiceError, match=r"as in \{header = 512\}"):
        applied(patch[:-3] + b"\0\xa0\0\0\1\1EOF", rom, "SNES", copier=True)


def test_an_ips_whose_checksum_does_not_fit_is_for_another_rom():
    rom = (GAMES / "quest.gb").read_bytes()
    other = repaired("GB", edited(rom, [(0x3000, b"version 2")]))
    patch = their_ips(other, repaired("GB", edited(other, [(0x2000, b"hack")])))
    with pytest.raises(ServiceError, match="for another ROM"):
        applied(patch, rom, "GB")
    assert applied(patch, rom, "GB", made_for=0)[0x2000:0x2004] == b"hack"
