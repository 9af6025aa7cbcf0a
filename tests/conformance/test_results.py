"""What the library's functions give, down to the fields that no other job looks at."""

import pytest

pytestmark = pytest.mark.systems("gb")


def test_ids_and_labels_are_given_back(lua):
    lua.ok("first, second, label = mcp.on_frame(type), mcp.spawn(function() mcp.wait(1e9) end), mcp.freeze('x', 1)")
    assert lua.ok("label, mcp.clear(first), mcp.clear(first), mcp.clear(second), mcp.clear(label)").split("\n") == [
        "freeze x",
        *"1011",
    ]


def test_saving_and_exporting_say_where(lua):
    work = lua.home.work.as_posix()
    assert lua.ok("mcp.save('a.txt', 'a')") == f"{work}/a.txt"
    old = "local before = mcp.bytes(0x150, 2) return mcp.patch(0x150, {1, 2}).old == before"
    assert lua.ok(old) == "true"
    assert lua.ok("local e = mcp.export_patch('b') return e.path, e.changed_bytes") == f"{work}/b.ips\n2"
    assert lua.ok("mcp.patch(0x152, 3) return mcp.unpatch('all'), mcp.read(0x150)") == f"0\n{0xF3}"


def test_run_gives_its_codes_values(lua):
    assert lua.ok("mcp.run('1 + 1, mcp.read(\"health\")', 'sum')") == "2\n100"


def test_each_filter_keeps_just_what_it_says(lua):
    for how, kept in {
        "'above', 5": "6",
        "'below', 5": "4",
        "'equals', 5": "5",
        "'differs', 5": "4 6",
        "'increased'": "6",
        "'decreased'": "4",
        "'changed'": "4 6",
        "'unchanged'": "5",
    }.items():
        found = lua.ok(f"""
            mcp.write(0, ("\\0"):rep(0x2000), nil, "wram") mcp.write(0, {{5, 5, 5}}, nil, "wram")
            local s = mcp.search{{value = 5, region = "wram"}}
            mcp.write(0, {{4, 5, 6}}, nil, "wram")
            for _, place in ipairs(s:filter({how}):addresses()) do print(mcp.read(place)) end""")
        assert found.split() == kept.split(), how


@pytest.mark.systems("gba")
def test_a_search_of_wide_values_keeps_to_the_cpus_alignment(lua):
    lua.ok("mcp.write(0x02030001, 0x4321, 'u16') mcp.write(0x02030010, 0x4321, 'u16')")
    assert lua.ok("mcp.search{value = 0x4321, type = 'u16'}:addresses()") == "{0x2030010}"


def test_stepping_counts_and_a_trace_shows_what_changed(lua):
    lua.ok("mcp.run_until('damage_load', function() mcp.press('A') end)")
    assert lua.ok("local at = mcp.disassemble(nil, 3)[3].address return mcp.step(2).pc == at") == "true"
    lua.ok("mcp.wait(3) mcp.run_until('damage_load', function() mcp.press('A') end)")
    assert f"a={93:02X}" in lua.ok("mcp.trace(1)")


def test_giving_up_takes_as_many_frames_as_were_allowed(lua):
    assert lua.ok("local start = mcp.frame() mcp.run_until('never_called', 4) return mcp.frame() - start") == "4"
    assert lua.ok("mcp.wait_until(function() end, 3)") == "false\n3"


def test_the_busiest_writer_comes_first(lua):
    play = "function() mcp.press('A') mcp.press('B') mcp.press('B') end"
    assert lua.ok(f"mcp.who_writes('health', {play})[1].label") == "heal_store"


def test_a_match_says_where_it_is(lua):
    lua.ok("mcp.write(0xD100, mcp.hex('DEADBEEF')) mcp.patch('03:7000', mcp.hex('DEADBEEF'))")
    assert lua.ok("mcp.find('DEADBEEF', 'wram')") == '{{address = 0xD100, offset = 0x1100, region = "wram"}}'
    assert lua.ok("mcp.find('DEADBEEF')") == "{{address = 0x7000, bank = 3, offset = 0xF000}}"


def test_a_hexdump_and_the_regions(lua):
    assert lua.ok("mcp.hexdump(0x134, 4)").split() == ["0134", "54", "49", "4E", "59", "TINY"]
    assert '{base = 0xC000, name = "wram", size = 8192}' in lua.ok("mcp.regions()")


@pytest.mark.only("mesen")
def test_coverage_of_data_and_of_an_action(lua):
    lua.ok("mcp.patch(0x3000, mcp.hex('FA0031 18FB'))")  # Reads $3100 for ever.
    assert lua.ok("mcp.coverage(function() mcp.patch('main_loop', mcp.hex('C30030')) mcp.wait(2) end).data") == (
        "{{0x3100, 0x3100}}"
    )
