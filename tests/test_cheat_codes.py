"""The devices' codes, against published examples, and as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulua.services import ServiceError, call
from tests.test_formats import seeded


def decoded(system, code, size=0x8000, mapper=0):
    header = b"NES\x1a\0\0" + bytes([mapper << 4]) + bytes(9)
    return call("decode_cheat", {"system": system, "code": code, "cartridge": {"rom_size": size, "header": header}})


def effects(system, code):
    return [(each["address"], each["data"].hex(), each["compare"]) for each in decoded(system, code)["effects"]]


def encoded(system, address, data, region="rom", old=None, offset=0):
    place = {"region": region, "old": old or 0, "banked": old is not None, "offset": offset}
    targets = [place | {"address": address + at, "value": value} for at, value in enumerate(bytes.fromhex(data))]
    return call("encode_cheat", {"system": system, "targets": targets})


PUBLISHED = [
    ("NES", "SXIOPO", 0x91D9, "ad", None, "rom"),  # Super Mario Bros., infinite lives
    ("NES", "ZEXPYGLA", 0x94A7, "02", 0x03, "rom"),
    ("GB", "00A-17B-C49", 0x4A17, "00", 0xC8, "rom"),
    ("GB", "010238CD", 0xCD38, "02", None, "wram"),
    ("SNES", "C222-D4DD", 0x00D0D8, "ad", None, "rom"),  # Super Mario World, infinite lives
    ("GBA", "82025838 0063", 0x2025838, "6300", None, "ewram"),
    ("GBA", "32025838 0063", 0x2025838, "63", None, "ewram"),
]


@pytest.mark.parametrize(("system", "code", "address", "data", "compare", "region"), PUBLISHED)
def test_published_codes(system, code, address, data, compare, region):
    assert effects(system, code) == [(address, data, compare)]
    assert encoded(system, address, data, region, compare) == code


def test_ram_codes():
    assert effects("NES", "GOSSIP") == [(0xD1DD, "14", None)]
    assert encoded("SNES", 0x0DBE, "63", "wram", offset=0xDBE) == "7E0DBE63"
    assert effects("SNES", "7E0DBE63") == [(0x7E0DBE, "63", None)]
    assert encoded("GB", 0xD123, "07", "wram", 0, 0x3123) == "930723D1"
    (banked,) = decoded("GB", "930723D1")["effects"]
    assert (banked["region"], banked["offset"]) == ("wram", 0x3123)
    assert encoded("GBA", 0x2000001, "010203", "ewram") == "32000001 0001+82000002 0302"
    assert effects("GBA", "0000ABCD 000A\n1000A1B2 0007\n32000001 0001") == [(0x2000001, "01", None)]


@seeded
@given(st.integers(0, 0x7FFF), st.binary(min_size=1, max_size=1), st.none() | st.integers(0, 255))
def test_a_game_genie_code_means_what_it_was_made_for(address, data, old):
    for system, at, compare in [("NES", 0x8000 + address, old), ("GB", address, old), ("SNES", address * 509, None)]:
        assert effects(system, encoded(system, at, data.hex(), old=compare)) == [(at, data.hex(), compare)]


@pytest.mark.parametrize(
    ("system", "clean", "typed"),
    [
        ("NES", "SXIOPO", ["sxiopo", " SXI OPO\r\n", "SXI-OPO", "SX10P0", "\ufeff\uff33XIOPO", '"SXIOPO"']),
        ("NES", "SXIOPO+ZEXPYGLA", ["SXIOPO ZEXPYGLA", "SXIOPO + ZEXP YGLA", "sxiopo,\nzexpygla"]),
        ("NES", "00A2:63", ["00a2 63", "00A2 : 63"]),
        ("GB", "00A-17B-C49", ["00a17bc49", "00A 17B C49", "OOA\u201317B\u2013C49", "00A - 17B - C49"]),
        ("GB", "010238CD+00A-17B", ["0102 38CD 00A-17B", "01 02 38CD; 00a17b"]),
        ("SNES", "C222-D4DD+7E0DBE63", ["c222 d4dd 7e0dbe:63", "C222\u2212D4DD\n7E0DBE 63"]),
        ("GBA", "82025838 0063+32000001 0001", ["820258380063\r\n32000001:0001", "82025838\u00a00063 32000001\t0001"]),
    ],
)
def test_codes_as_people_type_them(system, clean, typed):
    assert [decoded(system, code)["name"] for code in [clean, *typed]] == [clean] * (len(typed) + 1)


@pytest.mark.parametrize(
    ("system", "code", "told"),
    [
        ("NES", "SXIOPB", "'SXIOPB' is no NES code; they look like"),
        ("NES", "", "no code"),
        ("NES", "A" * 30_000, "at most"),
        ("GB", "00A-171-C49", "sixth digit"),
        ("GB", "01023812", "mistyped"),
        ("GBA", "9ABCDEF0 1234", "encrypted"),
        ("GBA", "74000130 03FB", "is a condition"),
        ("GBA", "12345678 9ABCDEF0", "Action Replay"),
        ("GEN", "ABCD-EFGH", "not of the GEN"),
    ],
)
def test_refusals(system, code, told):
    with pytest.raises(ServiceError, match=told):
        decoded(system, code)


@pytest.mark.parametrize(
    ("mapper", "offsets"), [(1, [0x11D9, 0x51D9, 0x91D9]), (4, range(0x11D9, 0xC000, 0x2000)), (7, [0x11D9, 0x91D9])]
)
def test_a_code_reaches_only_the_banks_that_its_mapper_can_put_there(mapper, offsets):
    assert decoded("NES", "SXIOPO", 0x10000, mapper)["effects"][0]["offsets"] == list(offsets)
