"""Tracked callbacks and spawned work."""

import re

import pytest

from tests.hosts import wait_for


def test_native_callbacks_are_tracked_and_cleared(lua):
    answer = lua.call(
        "n = 0 native.frame(function() n = n + 1 end) native.frame(print, 'mine') mcp.clear('mine') "
        "native.frame(function() end, 'other') mcp.wait(60) return n",
        description="count frames",
    )
    assert (answer.text, answer.counts["callbacks"]) == ("60", 2)
    assert re.findall(r'label = "(.*?)"', lua.ok("mcp.callbacks()")) == ["count frames", "other"]
    assert lua.tool("clear_callbacks", label='no "such"\n]] label').text == "removed 0 callback(s)"
    assert lua.tool("clear_callbacks", label="count frames").text == "removed 1 callback(s)"
    lua.ok("mcp = nil; mcp = {}")
    cleared = lua.tool("clear_callbacks")
    assert (cleared.text, cleared.counts["callbacks"]) == ("removed 1 callback(s)", 0)
    assert lua.ok("mcp = nil mcp.wait(5) return n") == "60"


def test_order_and_removal_work_as_scripts_expect(lua):
    assert (
        lua.ok("""
        local log, once = {}
        native.frame(function() log[#log + 1] = "a" end)
        once = native.frame(function()
          log[#log + 1] = "b"
          native.remove(once) native.remove(once) native.remove("junk")
          for i = 1, 5 do native.frame(function() log[#log + 1] = i end) end
        end)
        mcp.on_frame(function() log[#log + 1] = "c" end)
        mcp.wait(2)
        return table.concat(log)""")
        == "abcac12345"
    )


def test_a_label_replaces_only_across_calls(lua):
    assert lua.call("hits = {} for i = 1, 2 do native.frame(print, 'hud') end").counts["callbacks"] == 2
    assert lua.call("native.frame(function() hits[1] = 'new' end, 'hud')").counts["callbacks"] == 1
    assert lua.ok("mcp.wait(1) return hits") == '{"new"}'
    for _ in range(2):
        answer = lua.call("native.frame(function() end)")
    assert answer.counts["callbacks"] == 3


@pytest.mark.parametrize(
    ("body", "report"),
    [
        ("error('oops')", r'"bad" failed: snippet:1: oops \(x4\)\]\n\[callback "bad" was switched off'),
        ("error({})", "switched off"),
        ("error()", "switched off"),
        ("while true do pcall(function() while true do end end) end", "switched off: .*ran for over 0.5 s"),
        ("mcp.wait(1)", "a callback cannot wait"),
    ],
    ids=range(5),
)
def test_a_bad_callback_is_switched_off(lua, body, report):
    answer = lua.call(f"native.frame(function() {body} end, 'bad') mcp.wait(8)")
    assert re.search(report, answer.text), answer
    assert answer.counts["callbacks"] == 0


def test_what_callbacks_return_or_are_cannot_crash_the_emulator(lua):
    assert lua.ok("native.frame(function() return {{}}, coroutine.running() end) mcp.wait(2) return 1") == "1"
    assert "must be a function" in lua.error("native.frame('text')")


def test_output_between_calls_arrives_folded_with_the_next_reply(lua):
    lua.ok("""
        mcp.spawn(function()
          for i = 1, 5 do mcp.wait(1) print("same") native.log("same") end
          mcp.save("f", "")
        end, "chat")
        os.remove("f") mcp.release()""")
    wait_for((lua.home.work / "f").exists)
    assert lua.ok("1") == '[spawn "chat" finished]\n[chat: same (x10)]\n1'
    assert lua.ok("1") == "1"


def test_spawned_work_waits_presses_and_reports(lua):
    answer = lua.call("mcp.spawn(function() mcp.press('A') return {mcp.read('health')} end, 'hit')")
    assert answer.counts["callbacks"] == 1
    assert 'event = "spawn"' in lua.ok("mcp.callbacks()")
    assert lua.call("1").counts["frame"] == answer.counts["frame"]
    assert lua.ok("mcp.wait(5)") == '[spawn "hit" finished: {93}]'
    assert '[spawn "bad" failed: snippet:1: no]' in lua.ok("mcp.spawn(function() error('no') end, 'bad') mcp.wait(1)")


def test_clearing_cancels_spawned_work_and_releases_its_buttons(lua):
    assert lua.ok("mcp.spawn(function() mcp.press('Right', 1e9) end) mcp.wait(3) return mcp.read('pad')") == "16"
    assert lua.tool("clear_callbacks").text == "removed 1 callback(s)"
    assert lua.ok("mcp.wait(2) return mcp.read('pad')") == "0"
