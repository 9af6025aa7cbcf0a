"""No pattern keeps the time limit waiting."""

import re

import pytest

pytestmark = pytest.mark.systems("gb")

ENDLESS = {
    "backtracking": '("a"):rep(99):find(("a*"):rep(99) .. "b")',
    "optional": 'string.match(("a"):rep(60), ("a?"):rep(60) .. ("a"):rep(60) .. "b")',
    "needle": '("a"):rep(1 << 24):find(("a"):rep(1 << 23) .. "b", 1, true)',
    "literal": '("a"):rep(1 << 24):find(("a"):rep(1 << 23) .. "b")',
    "openers": '("("):rep(1 << 22):gsub("%b()", "")',
    "reference": 'for _ in ("a"):rep(1 << 20):gmatch("(a+)%1b") do end',
    "set": '("a"):rep(1 << 20):match("[" .. ("b"):rep(1 << 20) .. "a]*c")',
    "long-pattern": '("a"):rep(1 << 24):match(("."):rep(1 << 23) .. "b")',
    "many-calls": 'local s = ("a"):rep(2000) while true do s:find("a*b") end',
    "many-steps": 'local step = ("a"):rep(1 << 24):gmatch("[0-9]") while true do step() end',
    "c-function": 'local s = ("a"):rep(1 << 26) while true do s:gsub(".", string.upper) end',
    "caught": 'while true do pcall(string.find, ("a"):rep(99), ("a*"):rep(99) .. "b") end',
}


@pytest.mark.parametrize("code", ENDLESS.values(), ids=ENDLESS)
def test_the_time_limit_stops_a_pattern(lua, code):
    assert re.match(r"was stopped: .*time limit of 250 ms", lua.error(code, timeout_ms=250))
    assert lua.ok('("next call"):match("%a+$")') == "call"


def test_a_long_run_that_almost_matches_is_passed_once(lua):
    assert lua.ok('local s, n = (("\\0"):rep(1 << 20) .. "x\\0\\0"):gsub("\\0+$", "") return #s, n') == "1048577\n1"
    assert lua.ok('#(" x" .. (" "):rep(1 << 20) .. "y "):match("^%s*(.-)%s*$")') == "1048578"
    assert lua.ok('("x"):rep(1 << 20):match("(.-)\\n")') == "nil"


def test_ordinary_patterns_answer_on_a_megabyte(lua):
    code = """
        local text = ("  key=value  other=1\\n"):rep(50000)
        local function count(pattern)
          local n = 0
          for _ in text:gmatch(pattern) do n = n + 1 end
          return n
        end
        return {count("[^\\n]+"), count("(.-)\\n"), count("(%w+)=(%w+)"), #text:gsub("%s+", " "),
          #text:gsub("(%w+)=(%w+)", "%2"), #text:match("^%s*(.-)%s*$")}"""
    assert lua.ok(code, timeout_ms=60_000) == "{50000, 50000, 100000, 900001, 550000, 1049997}"


@pytest.mark.parametrize("replacement", ["big", "('%0'):rep(1 << 10)", "{[big] = big .. big}", "string.upper"])
def test_gsub_keeps_to_the_size_limit(lua, replacement):
    code = f"""
        local big = ("b"):rep(1 << 20)
        local subject = (big .. " "):rep(65)
        return #(subject .. subject):gsub("b+", {replacement})"""
    assert "string.gsub would pass the limit of 128 MiB for one string" in lua.error(code, timeout_ms=60_000)


def test_errors_name_the_snippets_line(lua):
    assert lua.ok('select(2, pcall(function() local _ = ("a"):find("[a") end))').endswith(
        ":1: malformed pattern (missing ']')"
    )
    assert "snippet:2: bad argument #1 to 'match' (string expected" in lua.error('\nlocal _ = ("a"):match(nil)')
