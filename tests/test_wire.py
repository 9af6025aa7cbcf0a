"""Both packet parsers, and Lua values on their way to Python."""

import itertools
import math
import struct
from typing import get_args

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import emulua
from emulua import source
from emulua.errors import ProtocolError
from emulua.link import wire
from emulua.link.messages import Card, Checkpoint, Outcome, Question, Reply, Request, Stop
from tests.hosts import GAMES, home_at
from tests.lua import load

LUA, LUA_WIRE = load("link.wire")
#: Runs the Lua parser over pieces, and encodes again what it found.
LUA_ECHO = LUA.eval("""function(wire, pieces)
    local parser, packets = wire.parser(1 << 20), {}
    for _, piece in ipairs(pieces) do
      parser:feed(piece)
      while true do
        local message, problem = parser:next()
        if problem then return table.concat(packets), problem end
        if not message then break end
        packets[#packets + 1] = wire.encode(message)
      end
    end
    return table.concat(packets), nil
end""")

text = st.text(st.characters(categories=["L", "N", "P", "Zs"]) | st.sampled_from('\n\t"\\'), max_size=40)
binary = st.binary(max_size=40).map(lambda data: b"\0" + data)
integers = st.integers(-(2**63), 2**63 - 1)
plain = st.booleans() | integers | st.floats(allow_nan=False) | text


def tables(keys, scalars=plain | binary):
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, min_size=1, max_size=4),
        max_leaves=12,
    )


messages = st.lists(st.dictionaries(text, tables(text, plain), min_size=1, max_size=3), min_size=1, max_size=3)


def cut(data, places):
    edges = [0, *sorted(place % (len(data) + 1) for place in places), len(data)]
    return [data[start:end] for start, end in itertools.pairwise(edges)]


def parse(pieces):
    parser, found = wire.Parser(), []
    for piece in pieces:
        parser.feed(piece)
        while (message := parser.next()) is not None:
            found.append(message)
    return found


@given(messages, st.lists(st.integers(0), max_size=12))
def test_packets_survive_any_fragmenting_both_ways(sent, places):
    echoed, problem = LUA_ECHO(LUA_WIRE, LUA.table(*cut(b"".join(map(wire.encode, sent)), places)))
    assert problem is None
    assert parse(cut(echoed, places)) == sent


def framed(payload):
    return b"EMLU\x02" + struct.pack(">I", len(payload)) + payload


@given(
    st.binary(max_size=30)
    | st.binary(max_size=30).map(framed)
    | st.binary(max_size=20).map(lambda b: framed(b"\x81" + b))
)
@example(framed(b"\xdd\xff\xff\xff\xff"))  # A list that claims four billion items.
@example(framed(b"\x91" * 5000 + b"\x00"))  # Deep nesting.
@example(framed(b"\x81\xc0\x00"))  # nil as a key.
@example(framed(b"\x81\x90\x00"))  # A list as a key.
@example(framed(b"\x81\xcb\x7f\xf8\0\0\0\0\0\0\x00"))  # NaN as a key.
@example(framed(b"\x81\xa1\xff\x00"))  # A key that is not UTF-8.
@example(framed(b""))
@example(b"EMLU\x02\xff\xff\xff\xff")
def test_junk_gives_a_message_or_a_named_problem(junk):
    _, problem = LUA_ECHO(LUA_WIRE, LUA.table(junk))
    assert problem is None or b"packet" in problem or b"protocol" in problem
    try:
        assert all(isinstance(message, dict) for message in parse([junk]))
    except ProtocolError as error:
        assert str(error)


def test_each_side_names_a_version_mismatch_and_its_cure():
    _, problem = LUA_ECHO(LUA_WIRE, LUA.table(b"EMLU\x03\0\0\0\0"))
    assert b"protocol 3 and this bridge 2: run `emulua setup`" in problem
    with pytest.raises(ProtocolError, match=r"protocol 0 and this emulua 2: run `emulua setup`"):
        parse([b"EMLU\x00\0\0\0\0"])


def literal(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{literal(key)}]={literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(literal, value)) + "}"
    if isinstance(value, bytes):
        return '"' + "".join(f"\\{byte:03d}" for byte in value) + '"'
    if isinstance(value, float):
        return f"{value:.0f}".replace("inf", "math.huge") if math.isinf(value) else value.hex()
    if isinstance(value, bool):
        return str(value).lower()
    return source.lua_string(value) if isinstance(value, str) else hex(value % 2**64)


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMULUA_HOME", str(home_at(tmp_path_factory.mktemp("wire") / "home").root))
        with emulua.launch(GAMES / "quest.gb") as emulator:
            yield emulator


@given(value=tables(text | binary | st.integers(-9, 0) | st.integers(10, 99) | st.just(0.5)))
def test_lua_values_survive_the_round_trip_as_values_and_as_text(game, value):
    result = game.execute("{" + literal(value) + "}")
    assert repr(result.value) == repr([value]) or result.value == [value]
    assert game.execute(result.text).value == [value]


PROTOCOL_WORDS = sorted(
    {*Reply.model_fields, *Stop.model_fields, *Checkpoint.model_fields, *Question.model_fields, *Card.model_fields}
    | {
        *get_args(Outcome),
        "type",
        "tag",
        "part",
        "reply",
        "question",
        "answer",
        "error",
        "value",
        "sm83",
        "mgba",
        "EMLU",
    }
    | {"timed out or cancelled", "removed 7 callback(s)", "format", "data"}
)


@given(words=st.lists(st.sampled_from(PROTOCOL_WORDS), min_size=1, max_size=40), ending=st.sampled_from(range(3)))
@example(words=PROTOCOL_WORDS, ending=0)
def test_the_protocols_own_words_in_memory_change_nothing(game, words, ending):
    read = "".join(f"mcp.write(0xD000, {word!r}) read[#read + 1] = mcp.bytes(0xD000, {len(word)})\n" for word in words)
    busy = "mcp.release() mcp.hold() mcp.save_state('words') mcp.load_state('words') mcp.disassemble(0xD000, 1)\n"
    end = ["return read", "error(read[1], 0)", "print(read[1]) mcp.wait(1e9)"][ending]
    result = game.send(Request(f"local read = {{}}\n{read}{busy}{end}", words[0], 5000 if ending < 2 else 100))
    assert result.held
    if ending == 0:
        assert result.value == [word.encode() for word in words]
    elif ending == 1:
        assert (result.outcome, result.text.partition("\n")[0].partition(": ")[2]) == ("failed", words[0])
    else:
        assert "time limit of 100 ms" in result.text
    assert game.clear_callbacks() == 0


def test_a_name_that_is_not_text_breaks_no_reply(game):
    assert game.execute("_G['\\xFF'] = 1 mcp.release() mcp.hold() _G['\\xFF'] = nil return 2").value == 2


def test_values_with_no_python_form(game):
    result = game.execute("local t = {} t[1] = t return t, print, 0/0, nil, {[{}] = 1}, mcp.bytes(0x134, 4)")
    cycle, function, nan, nothing, keyed, memory = result.values
    assert (cycle, function, nothing) == ([emulua.Opaque("<cycle>")], emulua.Opaque("<function>"), None)
    assert math.isnan(nan)
    assert keyed == {emulua.Opaque("<table>"): 1}
    assert memory == b"TINY"


def test_a_value_too_deep_or_too_large_says_so(game):
    with pytest.raises(emulua.EmuluaError, match="nests deeper than 100"):
        _ = game.execute("local t = {} for _ = 1, 200 do t = {t} end return t").value
    with pytest.raises(emulua.EmuluaError, match="over the limit of 4194304"):
        game.execute("--" + "x" * 5_000_000)
