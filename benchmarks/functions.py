"""Every `mcp` function and every command, on small and large inputs."""

import json
import random
import statistics
import subprocess
import time
from pathlib import Path

import psutil

import emulua
from benchmarks.calls import process_ms
from benchmarks.measure import EMULUA, report
from emulua.paths import Home
from tests.hosts import GAMES

_PRESS = "function() mcp.press('A') end"
_NOISE = "mcp.write(0x1000, mcp.load('noise'), nil, 'ewram') "
#: A title, what to do first, and what is timed. For the GBA game, whose work RAM is 288 KiB.
_CASES = [
    ("read, write", "", "mcp.write('health', mcp.read('health'))"),
    ("read, 10,000 times", "", "for _ = 1, 10000 do mcp.read(0x020000A2) end"),
    ("write, 240 KiB", "noise = mcp.load('noise')", "mcp.write(0x1000, noise, nil, 'ewram')"),
    ("bytes, 256 KiB", "", "mcp.bytes(0, nil, 'ewram')"),
    ("hexdump, 64 KiB", "", "#mcp.hexdump(0x02000000, 65536)"),
    ("regions, registers, info, frame", "", "mcp.regions(), mcp.registers(), mcp.info(), mcp.frame()"),
    ("help", "", "mcp.help('native')"),
    ("wait, 60 frames", "", "mcp.wait(60)"),
    ("wait_until, 60 frames", "", "mcp.wait_until(function() end, 60)"),
    ("press", "", "mcp.press('B')"),
    ("screenshot", "mcp.wait(1)", "mcp.screenshot()"),
    ("save_state", "mcp.wait(1)", "mcp.save_state('timed')"),
    ("load_state", "", "mcp.load_state('timed')"),
    ("snapshot", "mcp.wait(1)", "s = mcp.snapshot()"),
    ("restore", "", "mcp.restore(s)"),
    ("play, 60 frames", "", "mcp.play('Right*30 .*30')"),
    ("record, 60 frames", "", "mcp.record('timed.gif', 60)"),
    ("on_frame, clear, 1,000", "", "for _ = 1, 1000 do mcp.on_frame(print) end mcp.callbacks() mcp.clear()"),
    ("spawn, freeze, run", "", "mcp.spawn(print) mcp.freeze('health', 1) mcp.run('1') mcp.clear()"),
    ("save, load, 16 MiB", "", "mcp.save('big', ('\\0'):rep(16 << 20)) return #mcp.load('big')"),
    ("return 100,000 numbers", "t = {} for i = 1, 1e5 do t[i] = i end", "t"),
    ("print 10,000 lines, more", "", "for i = 1, 1e4 do print(i) end"),
    ("search, start", "", "s = mcp.search()"),
    ("search, little changed", "s = mcp.search() mcp.wait(1)", "s:filter('unchanged')"),
    ("search, all changed", f"mcp.load_state('booted') s = mcp.search() {_NOISE}", "s:filter('increased')"),
    ("search, u16 equals", _NOISE + "s = mcp.search{type = 'u16'}", "s:filter('equals', 1000)"),
    ("find, 256 KiB", _NOISE, "mcp.find('A9 ?? 8D', 'ewram')"),
    ("find_text, 256 KiB", _NOISE, "mcp.find_text('DRAGON', 'ewram')"),
    ("decode", "", "mcp.decode('story_text', 'quest.tbl')"),
    ("who_writes, 3 frames", "", f"mcp.who_writes('health', {_PRESS})"),
    ("who_reads, 60 frames", "", "mcp.who_reads('health', 60)"),
    ("who_writes, 2 KiB, 3 frames", "", "#mcp.who_writes(0x06002000, 3, 2048)"),
    ("run_until a write", "mcp.wait(2)", f"mcp.run_until({{write = 'health'}}, {_PRESS})"),
    ("backtrace", "mcp.run_until('print_digit')", "mcp.backtrace()"),
    ("step out", "mcp.run_until('print_digit')", "mcp.step('out')"),
    ("references", "", "mcp.references('health')"),
    ("call", "mcp.wait(1)", "mcp.call('add_score')"),
    ("profile, 10 frames", "", "mcp.profile(10)"),
    ("label, labels", "", "mcp.label('health', 'hp') mcp.labels() mcp.label('hp', false)"),
    ("states, files", "", "mcp.states(), mcp.files()"),
    ("run_until", "mcp.wait(2)", f"mcp.run_until('take_damage', {_PRESS})"),
    ("step", "mcp.step()", "mcp.step()"),
    ("trace, 1,000", "", "#mcp.trace(1000)"),
    ("disassemble, 400", "", "#mcp.disassemble(0x08000000, 400, 'arm')"),
    ("coverage", "", "mcp.coverage()"),
    ("patch, export_patch", "", "mcp.patch('damage_store', {0, 0}) mcp.export_patch('p') mcp.unpatch()"),
    ("sprites, tilemap, palette", "", "mcp.sprites() mcp.tilemap() mcp.palette()"),
    ("what_draws", "mcp.load_state('booted')", "mcp.what_draws(20, 28)"),
    ("tiles, 400", "", "mcp.tiles('vram:0', 400)"),
    ("tiles, 3,000", "", "mcp.tiles('vram:0', 3000)"),
    ("cheat_code, cheat", "", "mcp.clear(mcp.cheat(mcp.cheat_code('health', 9)))"),
    ("encode, 100", "", "mcp.encode(('GOLD '):rep(20), 'quest.tbl')"),
    ("encode, 1,000", "", "mcp.encode(('GOLD '):rep(200), 'quest.tbl')"),
    ("free_space", "", "mcp.free_space()"),
    ("export_rom", "mcp.patch(0x8000700, 1)", "mcp.export_rom('timed.gba')"),
    ("apply_patch", "mcp.export_patch('p.bps') mcp.unpatch('all')", "mcp.apply_patch('p.bps')"),
    ("symbols, 50,000", "", "mcp.symbols('many.sym')"),
]


def functions(subject: str, home: Home) -> None:
    (home.work / "noise").write_bytes(random.Random(1).randbytes(240 * 1024))
    (home.work / "many.sym").write_text("".join(f"00:{0x02000000 + n:08X} name{n}\n" for n in range(50_000)))
    for name in ("quest.gba.sym", "quest.tbl"):
        (home.work / name).write_bytes((GAMES / name).read_bytes())
    with emulua.connect() as game:
        game.execute("mcp.hold() mcp.symbols('quest.gba.sym') mcp.wait(60) mcp.save_state('booted')")
        for title, before, code in _CASES:
            times = []
            try:
                for _ in range(5):
                    game.execute(before, timeout_ms=60_000)
                    began = time.perf_counter()
                    game.execute(code, timeout_ms=60_000)
                    times.append(time.perf_counter() - began)
                report(subject, title, f"{statistics.median(times) * 1000:.1f} ms")
            except emulua.SnippetError as error:
                report(subject, title, f"- ({error.result.text[:60]})")


#: Gives an address of work RAM that one instruction writes once a frame, if the game has one.
_ONCE_A_FRAME = """
    mcp.wait(900)
    local s = mcp.search()
    for _ = 1, 6 do mcp.wait(1) s:filter("changed") end
    for _, place in ipairs(s:addresses()) do
      local hits = mcp.who_writes(place, 10)
      if #hits == 1 and hits[1].count == 10 then mcp.save_state() return place end
    end"""


def watched(rom: Path) -> None:
    """A watched wait against a drawn one on the embedded mGBA, each at its best of five."""
    with emulua.launch(rom, private=True) as game:
        place = game.execute(_ONCE_A_FRAME, timeout_ms=60_000).value
        if place is None:
            return report(rom.name, "no address is written once a frame", "-")
        drawn = "mcp.wait_until(function() end, 3000)"
        times: dict[str, list[float]] = {drawn: [], f"mcp.who_writes({place!r}, 3000)": []}
        for code in [*times] * 5:
            game.execute("mcp.load_state()")
            began = time.perf_counter()
            game.execute(code, timeout_ms=60_000)
            times[code].append(time.perf_counter() - began)
    plain, slower = map(min, times.values())
    report(rom.name, "watched, of the drawn speed", f"{plain / slower:.0%} ({3000 / slower:.0f} fps)")


def search_growth(folder: Path) -> None:
    """One step over a ROM of random bytes, half of which pass, at two sizes."""
    for kib in (256, 2560):
        rom, start = folder / "noise.gba", (GAMES / "quest.gba").read_bytes()
        rom.write_bytes(start + random.Random(1).randbytes(kib * 1024 - len(start)))
        with emulua.launch(rom, private=True) as game:
            used = "collectgarbage() collectgarbage() return collectgarbage('count')"
            before, times = game.execute(f"mcp.search() {used}").value, []
            for _ in range(7):
                game.execute("s = mcp.search{region = 'rom'}")
                began = time.perf_counter()
                game.execute("s:filter('above', 127)")
                times.append(time.perf_counter() - began)
            kept = (game.execute(used).value - before) / kib
        report(
            "search", f"a step over {kib} KiB", f"{statistics.median(times) * 1000:.0f} ms, keeps {kept:.1f} times that"
        )


def _time_and_memory(command: list[str]) -> str:
    began, most, process = time.perf_counter(), 0, psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        most = max(most, process.memory_info().rss)
        time.sleep(0.005)
    return f"{time.perf_counter() - began:.1f} s, {most >> 20} MiB"


def commands(home: Home, folder: Path) -> None:
    rom = str(GAMES / "quest.gb")
    with emulua.launch(rom) as game:
        first = game.execute("mcp.wait(30)").seq
        for _ in range(99):
            game.execute("mcp.press('A') return mcp.read(0xC0A2)")
        span = f"{first}-{first + 99}"
        for arguments in (
            ["--help"],
            ["list"],
            ["doctor"],
            ["setup"],
            ["clear"],
            ["run", "-e", "mcp.screenshot()"],
            ["run", "--rom", rom, "-e", "1"],
            ["replay", str(first + 1)],
            ["replay", span, "--check", "--rom", rom],
            ["export", span, str(folder / "test_timed.py"), "--force"],
            ["demo"],
        ):
            title = " ".join(Path(word).name for word in arguments).replace(span, "(100 calls)")
            report("command line", title, f"{process_ms([*EMULUA, *arguments], 3):.0f} ms")
    file = home.journal() / "calls.jsonl"
    records = [json.loads(line) for line in file.read_text().splitlines()]
    pair = [record for record in records if record["seq"] == first + 1]
    for count in (100, 100_000):
        lines = (
            json.dumps(record | {"seq": seq}, separators=(",", ":")) for seq in range(1, count + 1) for record in pair
        )
        file.write_text("\n".join(lines) + "\n")
        report("command line", f"log, of {count} calls", f"{process_ms([*EMULUA, 'log']):.0f} ms")
        for more in ([], ["--json"]):
            arguments = ["log", f"1-{count}", *more]
            report("command line", " ".join(arguments), _time_and_memory([*EMULUA, *arguments]))
        report("command line", f"log 50, of {count} calls", f"{process_ms([*EMULUA, 'log', '50']):.0f} ms")
    report("command line", "prune, to half of those", f"{process_ms([*EMULUA, 'prune', '--keep', '50000'], 1):.0f} ms")
