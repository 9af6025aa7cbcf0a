"""Snippets' `math.random` is Lua's own, number for number."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.lua import load

LUA, RANDOM = load("sandbox.random")
DRAW = LUA.eval("""function(library, seed, second, calls)
    local drawn = {library.randomseed(seed, second)}
    for _, arguments in ipairs(calls) do
      local ok, number = pcall(library.random, table.unpack(arguments))
      drawn[#drawn + 1] = ok and number
    end
    return drawn
end""")

integers = st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 300)


@given(integers, integers, st.lists(st.lists(integers, max_size=2), max_size=30))
def test_the_same_numbers_as_lua(seed, second, calls):
    calls = LUA.table_from(calls, recursive=True)
    ours, luas = (list(DRAW(library, seed, second, calls).values()) for library in (RANDOM, LUA.globals().math))
    assert ours == luas


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((2, 1), "interval is empty"),
        ((1.5,), "no integer representation"),
        ((b"x",), "number expected"),
        ((1, 2, 3), "wrong number"),
    ],
)
def test_bad_arguments(arguments, message):
    RANDOM.randomseed(1)
    with pytest.raises(Exception, match=message):
        RANDOM.random(*arguments)
