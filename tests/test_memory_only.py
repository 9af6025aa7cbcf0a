"""The adapters' contract at its smallest, and the consoles that no test host runs."""

import sys
from contextlib import contextmanager

import pytest

import emulua
from tests.hosts import HERE, Host, wait_for
from tests.rigs import Rig


class Bare(Host):
    kind = "bare"

    def command(self):
        return [sys.executable, HERE / "bare.py", self.bridge, self.rom]


@contextmanager
def bare(home, folder, system, rom=b""):
    host = Bare(home, folder)
    host.rom = folder / f"game.{system}"
    host.rom.write_bytes(rom)
    with host, emulua.connect() as game:
        yield Rig(home, game, host)


def test_what_is_missing_raises_and_names_an_emulator_that_has_it(home, tmp_path):
    calls = {
        "hold": "mcp.hold()",
        "frames": "mcp.wait(1)",
        "input": "mcp.press('A')",
        "pictures": "mcp.screenshot()",
        "states": "mcp.save_state()",
        "patches": "mcp.patch(0, 1)",
        "registers": "mcp.registers()",
        "watch": "mcp.who_writes(0)",
        "step": "mcp.step()",
        "coverage": "mcp.coverage()",
        "reset": "mcp.reset()",
        "rewind": "mcp.rewind(1)",
    }
    with bare(home, tmp_path, "psx") as rig:
        assert rig.run("mcp.info().capabilities").value == dict.fromkeys(calls, False)
        for code in [*calls.values(), "mcp.run_until(0)", "mcp.trace()", "mcp.wait_until(print)"]:
            result = rig.attempt(code)
            assert ("Bare cannot" in result.text, "Mesen" in result.text, result.held) == (True, True, False), code
        assert "no API of its own" in rig.run("mcp.help('native')").value


@pytest.mark.parametrize(
    ("system", "mirrors", "quad"),
    [
        ("psx", [0x80001000, 0x1000, 0xA0001000, 0x80601000], None),
        ("ps2", [0x1000, 0x20001000, 0x30001000, 0x80001000], ".word 0x7BBF0010"),
    ],
)
def test_the_playstations(home, tmp_path, system, mirrors, quad):
    with bare(home, tmp_path, system) as rig:
        rig.run(f"mcp.write({mirrors[-1]}, mcp.hex('E0FFBD27 0800E003 1000BF7B'))")
        assert [rig.run(f"mcp.read({at}, 'u32')").value for at in mirrors] == [0x27BDFFE0] * 4
        assert (
            rig.run("mcp.search{value = 0x27BDFFE0, type = 'u32'}:addresses()", timeout_ms=60_000).value == mirrors[:1]
        )
        code = [row["code"] for row in rig.run("mcp.disassemble('ram:0x1000', 3)").value]
        assert code[:2] == ["addiu $sp, $sp, -0x20", "jr $ra"]
        assert quad in (None, code[2])
        rig.run(f"mcp.freeze({mirrors[1]}, 7) mcp.write({mirrors[2]}, 9)")
        wait_for(lambda: rig.run("mcp.read(0x1000, 'u8', 'ram')").value == 7)
        assert "no CPU bus at 0x1F000000" in rig.attempt("mcp.read(0x1F000000)").text


def test_the_genesis_is_big_endian(home, tmp_path):
    with bare(home, tmp_path, "gen", bytes(0x200) + bytes.fromhex("33FC 1234 00FF0010 4E75")) as rig:
        rig.run("mcp.write(0xFF0010, 0x1234, 'u16')")
        reads = "mcp.bytes('ram:0x10', 2), mcp.read(0xE00010, 'u16'), mcp.read(0xFFFF0010, 'u16le')"
        assert rig.run(reads).values == (b"\x12\x34", 0x1234, 0x3412)
        assert rig.run("mcp.search{value = 0x1234, type = 'u16'}:addresses()").value == [0xFF0010]
        code = [row["code"] for row in rig.run("mcp.disassemble(mcp.find('33 FC')[1], 2)").value]
        assert code == ["move.w #$1234, $ff0010.l", "rts"]
        rig.run("mcp.patch(0x202, mcp.hex('0063')) mcp.export_patch('p')")
        assert (home.work / "p.ips").read_bytes() == b"PATCH\0\2\2\0\2\0\x63EOF"


def test_a_console_with_no_file_reads_searches_and_tells_the_truth(home, tmp_path):
    with bare(home, tmp_path, "n64") as rig:
        assert rig.run("mcp.info().system, mcp.regions()").values == ("N64", [{"name": "RDRAM", "size": 0x1000}])
        rig.run("mcp.write('RDRAM:0x123', 77)")
        assert rig.run("found = mcp.search(77):addresses() return found, mcp.read(found[1])").values == (
            ["RDRAM:0x123"],
            77,
        )
        assert "no CPU bus" in rig.attempt("mcp.read(0x123)").text
        assert "no disassembler for the N64" in rig.attempt("mcp.disassemble('RDRAM:0x0')").text


def test_a_new_console_is_one_file(home, tmp_path):
    (home.bridges / "emulua" / "consoles" / "n64.lua").write_text("""
        return { id = "N64", regions = { ram = "RDRAM" }, work = { "ram" },
          cpu = { order = ">", longest = 4,
            modes = { mips = { capstone = { "MIPS", "MIPS64", "BIG_ENDIAN" }, unit = 4 } } },
          areas = function() return { { first = 0x80000000, size = 0x1000, region = "ram" } } end }""")
    with bare(home, tmp_path, "n64") as rig:
        found = "mcp.write('ram:0x20', 0x03E00008, 'u32') return mcp.search{value = 0x03E00008, type = 'u32'}"
        assert rig.run(found + ":addresses()").value == [0x80000020]
        assert rig.run("mcp.disassemble(0x80000020, 1)[1].code").value == "jr $ra"


SEARCH_AGAINST_A_PLAIN_LOOP = """
    local kind, size, step = ...
    local function noise(share)
      for at = 0, 0x3FF do
        if math.random() < share then mcp.write(at, math.random(0, 1) * math.random(0, 255), "u8", region) end
      end
      local values = {}
      for at = 0, 0x400 - size, step do values[at] = select(2, pcall(mcp.read, at, kind, region)) end
      return values
    end
    local span = kind:find("bcd") and 100 ^ size or 256 ^ size
    local tests = { equals = "a == n", differs = "a ~= n", above = "a > n", below = "a < n", changed = "a ~= b",
      unchanged = "a == b", increased = "n and (a - b - n) % span == 0 or not n and a > b",
      decreased = "n and (b - a - n) % span == 0 or not n and a < b" }
    local names = { "equals", "differs", "above", "below", "changed", "unchanged", "increased", "decreased" }
    for _ = 1, 40 do
      local old, search = noise(1), mcp.search{type = kind, region = region}
      local left = table.move(old, 0, 0x400, 0, {})
      for _ = 1, 3 do
        local new, name, count = noise(math.random(0, 2) / 4), names[math.random(8)], 0
        local n = tonumber(new[step * math.random(0, 200)]) or 0
        if name:find("changed") or name:find("creased") and (n < 0 or math.random(2) == 1) then n = nil end
        local test = load("local a, b, n, span = ... return " .. tests[name])
        for at in pairs(left) do
          local a, b = tonumber(new[at]), tonumber(old[at]) or not name:find("ed$") and 0
          if a and b and test(a, b, n, span) then count = count + 1 else left[at] = nil end
        end
        assert(search:filter(name, n).count == count, ("%s %s: %d, not %d"):format(name, n, search.count, count))
        for _, place in ipairs(search:addresses()) do
          assert(left[(tonumber(place) or tonumber(place:match(":(.*)"))) % 0x400], place)
        end
        old = new
      end
    end"""


@pytest.mark.parametrize(
    ("kind", "size", "step"),
    [
        *(("u8", 1, 1), ("s8", 1, 1), ("bcd8", 1, 1), ("s16be", 2, 2), ("u24", 3, 1), ("u32", 4, 4)),
        *(("u16", 2, 1), ("s32be", 4, 1)),
    ],
)
def test_a_search_keeps_what_a_plain_loop_does(home, tmp_path, kind, size, step):
    console, region = ("sms", "ram") if step < size != 3 else ("psx", "scratchpad")
    with bare(home, tmp_path, console) as rig:
        code = SEARCH_AGAINST_A_PLAIN_LOOP.replace("...", f"'{kind}', {size}, {step}", 1)
        assert rig.attempt(f"math.randomseed(1) region = '{region}' {code}", 120_000).body() == ""
