"""The guarded find, match, gmatch and gsub against Lua's own."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lupa.lua54 import LuaRuntime

from tests.lua import MODULES

HARNESS = b"""
    local folder, changes = ...
    local import = loadfile(folder .. "emulua/boot.lua")(folder)
    local guarded, budget = import("sandbox.patterns.guarded"), import("sandbox.patterns.budget")
    for name, value in pairs(changes) do budget[name] = value end

    local function show(...)
      local shown = {}
      for index = 1, select("#", ...) do
        local value = select(index, ...)
        shown[index] = type(value) == "string" and ("%q"):format(value) or tostring(value)
      end
      return table.concat(shown, " ")
    end

    local function evaluate(library, code, ...)
      local env = setmetatable({ string = library, show = show }, { __index = _G })
      local chunk = assert(load("local s, p, x, y = ... " .. code, "=snippet", "t", env))
      getmetatable("").__index = setmetatable(library, library ~= string and { __index = string } or nil)
      local results = table.pack(coroutine.resume(coroutine.create(chunk), ...))
      getmetatable("").__index = string
      return show(table.unpack(results, 1, results.n))
    end
    return function(...) return evaluate(guarded, ...), evaluate(string, ...) end, import("base.limits")
"""
BUDGETS = {
    "as-shipped": {},
    "attempts-in-c": {"call": 150, "trifle": 0},
    "all-in-lua": {"call": 0, "trifle": 0, "per_byte": 0},
    "unanalysed": {"pattern_bytes": 0},
    "seeks-in-c": {"call": 0, "trifle": 0, "per_byte": 8},
}


def start(budget):
    runtime = LuaRuntime(encoding=None)
    changes = runtime.table_from({name.encode(): value for name, value in budget.items()})
    return runtime.execute(HARNESS, f"{MODULES.parent}/".encode(), changes)


@pytest.fixture(scope="module", params=BUDGETS.values(), ids=BUDGETS)
def same(request):
    both, _ = start(request.param)

    def check(code, *values):
        ours, luas = both(code.encode(), *(v.encode() if isinstance(v, str) else v for v in values))
        assert ours == luas, code

    return check


CLASSES = [*"aab. 1\0]^$*", "%a", "%d", "%s", "%S", "%(", "%%", "[ab]", "[^a]", "[^^a]", "[]a]", "[a-c%d]", "[\0-]"]
OTHERS = ["()", "%1", "%2", "%b()", "%baa", "%f[%w]", "%f[^a]", "%f[\0]"]
MISTAKES = ["(", ")", "%", "[", "[a", "[^]", "[%]", "%b", "%f", "%fa", "%f[a", "%0", "%9"]
CALLS = [
    "return show(s:find(p, x))",
    "return show(s:find(p, x, true))",
    "return show(s:match(p, x))",
    "local step, all = s:gmatch(p, x), {} for i = 1, #s + 3 do all[i] = show(step()) end return table.concat(all, ';')",
    "return show(s:gsub(p, y, x))",
    "return show(s:gsub(p, y))",
    "return show(s:gsub(p, {a = 'A', b = false, [''] = 1.5, [2] = 7, aa = {}}))",
    "return show(s:gsub(p, function(...) return ... ~= 'a' and show(...) end, x))",
]

repeated = st.builds(str.__add__, st.sampled_from(CLASSES), st.sampled_from(["", "", "*", "+", "-", "?"]))
items = st.one_of(repeated, repeated, repeated, st.sampled_from(OTHERS))
groups = st.lists(items, min_size=1, max_size=3).map(lambda inner: f"({''.join(inner)})")
patterns = st.tuples(
    st.sampled_from(["", "", "^"]),
    st.lists(st.one_of(items, groups), max_size=4).map("".join),
    st.sampled_from(["", "", "$"]) | st.sampled_from(["", *MISTAKES]),
).map("".join)
subjects = st.text("aab 1()\0^", max_size=16)
templates = st.sampled_from(["", "x", 5, "%0%0", "<%1>", "%2%1", "%%", "%", "%x"])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(subjects, patterns, st.none() | st.integers(-18, 18), templates)
def test_results_and_errors_are_luas(same, subject, pattern, number, template):
    for code in CALLS:
        same(code, subject, pattern, number, template)


@pytest.mark.parametrize(
    "call",
    [
        "string.find()",
        "string.find('a')",
        "('a'):find(nil)",
        "('a'):match({})",
        "('a'):match('a', 1.5)",
        "('a'):gmatch('a', false)",
        "('a'):gsub('a')",
        "('a'):gsub('a', true, 'x')",
        "('a'):gsub('a', 'b', {})",
        "({find = string.find}):find('a')",
        "pcall(string.gsub, 'a', '%', '')",
        "pcall(string.match, 1, true)",
        "string.find(12345, 3, '2')",
        "string.gsub(1.5, 5, 6, 1.0)",
        "('abc'):find('b*', math.mininteger)",
        "('abc'):match('b*', math.maxinteger)",
        "('a)'):find(')')",
        "('ab'):gsub('(a)(b', '%1')",
        "('ab'):gsub('(a)(b', {a = 1})",
        "('ab'):gsub('a', function() error('mine') end)",
        "('ab'):gsub('a*b*c?', function() return tostring(coroutine.isyieldable()) end)",
        "('ab'):gsub('a', function() coroutine.yield() end)",
        "('ab'):gsub('.', setmetatable({}, {__index = function(_, key) return key:gsub('.', '%0%0') end}))",
        "('a'):rep(40):match(('(a)'):rep(32))",
        "('a'):rep(40):match(('(a)'):rep(33))",
        "('a'):rep(300):find(('a?'):rep(199))",
        "('a'):rep(300):find(('a?'):rep(200))",
        "('a'):rep(300):find(('a?'):rep(198) .. '(a)')",
        "('b'):find(('a*'):rep(300))",
        "(('a'):rep(900) .. 'b'):find(('a'):rep(600) .. 'b')",
        "('ab]'):rep(9):match('[' .. ('%]a'):rep(500) .. ']+', 2)",
    ],
)
def test_odd_calls(same, call):
    same(f"return show({call})")


@pytest.mark.parametrize("budget", BUDGETS.values(), ids=BUDGETS)
@pytest.mark.parametrize("replacement", ["'xxxx'", "'%0xx%0'", "{a = 'xxxx'}", "function() return 1234 end"])
def test_gsub_stops_exactly_at_the_size_limit(budget, replacement):
    both, limits = start(budget)
    limits[b"string_bytes"] = 41
    code = f"return #s:gsub('a', {replacement})".encode()
    assert both(code, b"a" * 10 + b"b")[0] == b"true 41"
    assert b"string.gsub would pass the limit of" in both(code, b"a" * 10 + b"bb")[0]
