"""Exact input, states as values, and GIFs."""

import pytest
from PIL import Image, ImageChops, ImageSequence

pytestmark = pytest.mark.systems("gb", "gba", "nes", "sfc")


def test_play_runs_exactly_those_frames(lua):
    play = "local start = mcp.frame() mcp.play('Right*10 Right+A*2 .*5') return mcp.frame() - start"
    assert lua.ok(f"{play}, mcp.read('x'), mcp.read('health')").split() == ["17", "12", "93"]
    # A is one press for as long as it stays down, from one call of play to the next too.
    assert lua.ok("mcp.play('a a+left') mcp.play('A . A .*2') return mcp.read('x'), mcp.read('health')") == "11\n79"


@pytest.mark.systems("gb")
def test_play_takes_steps_as_people_type_them_and_plays_nothing_of_a_mistake(lua):
    assert lua.ok("mcp.play('right * 3,\\n Right + B*0\\t.*2') mcp.play('') return mcp.read('x')") == "3"
    start = lua.ok("mcp.frame()")
    for steps, told in [("Right*x", "is no step"), ("A+", "is no step"), ("*3", "is no step"), ("Jump", "valid: A,")]:
        assert told in lua.error(f"mcp.play('{steps}')")
    assert "unknown button" in lua.error("mcp.play('Right*5 Jump')")
    assert "a step's frames" in lua.error(f"mcp.play('Right*5 A*{'9' * 30}')")
    assert lua.ok("mcp.frame(), mcp.read('x')") == f"{start}\n3"


@pytest.mark.systems("nes", "sfc")
def test_play_on_the_second_port(lua):
    assert lua.ok("mcp.play('Right*4 .*2', 2) return mcp.read('x'), mcp.read('x2')") == "0\n4"


def test_a_snapshot_is_a_value(lua):
    states = set((lua.home.root / "states").iterdir())
    assert lua.ok("first = mcp.snapshot() mcp.press('A') second = mcp.snapshot() return first") == "<snapshot>"
    assert lua.ok("mcp.press('A') mcp.restore(first) return mcp.read('health')") == "100"
    assert lua.ok("mcp.restore(second) mcp.press('A') return mcp.read('health')") == "86"
    assert set((lua.home.root / "states").iterdir()) == states
    assert "what mcp.snapshot gave" in lua.error("mcp.restore('booted')")


@pytest.mark.systems("gb")
def test_snapshots_are_collected(lua):
    used = "collectgarbage() collectgarbage() return collectgarbage('count') // 1"
    before = float(lua.ok(f"mcp.snapshot() {used}"))
    kept = float(lua.ok(f"kept = {{}} for at = 1, 10 do kept[at] = mcp.snapshot() end {used}", timeout_ms=60_000))
    assert float(lua.ok(f"kept = nil {used}")) - before < (kept - before) / 3


def frames_of(lua, name):
    with Image.open(lua.home.work / name) as gif:
        return [(frame.convert("RGB"), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)]


def same(frame, shown):
    """A reply's pictures are enlarged."""
    shown = shown.convert("RGB").resize(frame.size, Image.Resampling.NEAREST)
    return ImageChops.difference(frame, shown).getbbox() is None


def test_a_recording_has_the_games_pictures_at_its_speed(lua):
    before = lua.call("mcp.wait(1) mcp.screenshot()").pictures[0]
    action = "function() mcp.wait(6) for _ = 1, 20 do mcp.play('B*2 .*2') end mcp.wait(5) end"
    reply = lua.call(f"start = mcp.frame() return mcp.record('run.gif', {action})", timeout_ms=120_000)
    after = lua.call("mcp.screenshot() return mcp.frame() - start, mcp.read('health')")
    frames = frames_of(lua, "run.gif")
    assert (reply.text.endswith("run.gif"), after.text) == (True, "91\n120")
    assert len(frames) >= 21  # More than one batch.
    assert abs(sum(duration for _, duration in frames) - 91_000 / 60) < 20
    assert same(frames[0][0], before) and same(frames[-1][0], after.pictures[0])
    assert len(reply.pictures) == 4
    assert same(frames[0][0], reply.pictures[0]) and same(frames[-1][0], reply.pictures[-1])


@pytest.mark.systems("gb")
def test_a_recording_that_fails_keeps_the_old_file(lua):
    assert len(lua.call("mcp.record('kept.gif', 8)").pictures) == 1
    old = (lua.home.work / "kept.gif").read_bytes()
    assert [duration for _, duration in frames_of(lua, "kept.gif")] == [130]
    failing = "function() for _ = 1, 20 do mcp.press('B') end error('oh no') end"
    assert "oh no" in lua.error(f"mcp.record('kept.gif', {failing})", timeout_ms=120_000)
    lua.error("mcp.record('kept.gif', 1e9)", timeout_ms=200)
    assert "no frame" in lua.error("mcp.record('kept.gif', function() end)")
    assert 'end in ".gif"' in lua.error("mcp.record('kept.mp4', 2)")
    assert "under way" in lua.error("mcp.record('kept.gif', function() mcp.record('other.gif', 2) end)")
    assert [file.read_bytes() for file in lua.home.work.glob("kept.gif*")] == [old]
