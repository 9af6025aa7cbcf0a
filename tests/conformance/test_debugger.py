"""Callers, stops, references, calls, profiles and crashes, against the source of Relay in games/src/relay.

Each host must give the answers that the source does, and so the same ones as every other.
"""

import pytest

pytestmark = [pytest.mark.systems("gb", "gba", "nes", "sfc"), pytest.mark.game("relay")]

HELPERS = """
    function press(button) return function() mcp.press(button) end end
    function routine(hit) return hit.at:match("[%w_]+") end
    function chain(callers)
      local names = {}
      for at, caller in ipairs(callers) do
        names[at] = (caller.interrupt and routine(caller) .. "!" or caller.at) .. (caller.guess and "?" or "")
      end
      return table.concat(names, " ")
    end
    function each(list, fn)
      local lines = {}
      for at, hit in ipairs(list) do lines[at] = table.concat({fn(hit)}, " ") end
      return table.concat(lines, "\\n")
    end
"""
TO_INNER = "far_calls_inner middle_calls_far outer_calls_middle update_calls_outer main_calls_update"


@pytest.fixture(autouse=True)
def system(lua, host):
    lua.ok(HELPERS)
    return host.rom.suffix[1:]


@pytest.fixture
def can_step(host, system):
    """BizHawk's GBA core reports no single instructions, and hides the registers of other modes."""
    return (host.kind, system) != ("bizhawk", "gba")


def test_a_hit_has_its_callers_across_banks(lua, system):
    text = lua.ok("hit = mcp.who_writes('health', press 'A')[1] return hit")
    assert lua.ok("hit.at, hit.old, hit.new, chain(hit.callers)") == f"inner_store\n100\n93\n{TO_INNER}"
    assert lua.ok("(hit.registers.a or hit.registers.r0) & 0xFF, mcp.read(hit.address)") == "93\n93"
    assert lua.ok("hit.callers[2].bank") == ("nil" if system == "gba" else "1")
    assert lua.ok("mcp.disassemble(hit.callers[2], 1)").startswith("middle_calls_far:")
    assert 'callers = "far_calls_inner < middle_calls_far < outer_calls_middle < 2 more"' in text
    assert len(text) < 350


def test_a_range_tells_the_callers_of_a_shared_loop_apart(lua):
    hits, fields = "mcp.who_writes('buffer', press 'B', 8)", "h.at, h.name, h.count, h.last - h.address, h.old, h.new"
    assert lua.ok(f"each({hits}, function(h) return {fields}, chain(h.callers) end)").splitlines() == [
        "copy_store buffer 8 7 0 1 first_calls_copy update_calls_first main_calls_update",
        "copy_store buffer 8 7 1 17 second_calls_copy update_calls_second main_calls_update",
    ]


def test_a_range_has_the_value_written_and_not_a_freezes(lua):
    lua.ok("mcp.freeze('buffer+3', 99) mcp.wait(1)")
    hits = "mcp.who_writes('buffer+3', press 'B', 100)"
    assert lua.ok(f"each({hits}, function(h) return h.name, h.count, h.old, h.new end)").splitlines() == [
        "buffer+0x3 5 99 4",
        "buffer+0x3 5 4 20",
    ]
    assert "the length must be" in lua.error("mcp.who_writes('buffer', 1, 0)")


def test_a_range_of_rom_is_read(lua):
    hits = "mcp.who_reads('second_table', press 'B', 8)"
    assert lua.ok(f"each({hits}, function(h) return h.at, h.count, h.value, h.callers[1].at end)") == (
        "copy_load 8 17 second_calls_copy"
    )


def test_a_dma_is_named_with_its_source_and_callers(lua, system):
    lua.ok("hits = mcp.who_writes('dma_target', press 'Start') hit = hits[1]")
    name = "OAM DMA" if system in ("gb", "nes") else "DMA"
    assert lua.ok("#hits, hit.at, hit.dma, hit.count, mcp.read(hit.source)") == f"1\ndma_start\n{name}\n1\n33"
    assert lua.ok("chain(hit.callers)").endswith("update_calls_dma main_calls_update")
    assert lua.ok(
        "mcp.run_until{read = 'shadow+4', when = function(h) return h.dma end, action = press 'Start'}.at"
    ) == ("dma_start")


def test_a_backtrace_goes_through_an_interrupt_into_a_bank(lua, can_step):
    lua.ok("mcp.run_until('slow_loop', press 'Select') stop = mcp.run_until('frames_store')")
    expected = "vblank_calls_count slow_loop!" + " update_calls_slow main_calls_update" * can_step
    assert lua.ok("chain(mcp.backtrace()), chain(stop.callers)") == f"{expected}\n{expected}"
    assert lua.ok("routine(mcp.step('out')), routine(mcp.step('out')), routine(mcp.step('out'))").split() == [
        "vblank_calls_count",
        "slow_loop",
        "update_calls_slow",
    ]


def test_an_interrupts_writes_are_one_hit(lua):
    hits = "mcp.who_writes('frames', function() mcp.press('Select', 9) end)"
    assert lua.ok(f"each({hits}, function(h) return h.at, h.count >= 9 and 'all' or h.count end)") == "frames_store all"


def test_the_backtrace_holds_at_each_instruction(lua, can_step):
    if not can_step:
        assert "cannot report every instruction" in lua.error("mcp.step()")
        return
    lua.ok("mcp.run_until('update_calls_outer', press 'A')")
    seen = lua.ok(
        """local seen = {}
        repeat
          mcp.step()
          local now = chain(mcp.backtrace())
          if now ~= seen[#seen] then seen[#seen + 1] = now end
        until now == "main_calls_update"
        return table.concat(seen, "\\n")""",
        timeout_ms=60_000,
    ).splitlines()
    depths = [" ".join(TO_INNER.split()[start:]) for start in (3, 2, 1, 0, 1, 2, 3, 4)]
    assert seen == depths


def test_a_tail_call_through_a_table_has_its_dispatchers_caller(lua):
    lua.ok("mcp.run_until('dispatch_jump', press 'Up')")
    assert lua.ok("chain(mcp.backtrace())") == "update_calls_dispatch main_calls_update"
    assert lua.ok("chain(mcp.run_until('score_store').callers)") == "update_calls_dispatch main_calls_update"


def test_the_main_loop_has_no_caller(lua):
    lua.ok("mcp.run_until('main_calls_update')")
    assert lua.ok("#mcp.backtrace()") == "0"
    assert "nothing to step out of" in lua.error("mcp.step('out')")
    assert "valid: out, over" in lua.error("mcp.step('into')")


def test_step_over_and_out(lua):
    lua.ok("mcp.run_until('middle_calls_far', press 'A')")
    assert lua.ok("routine(mcp.step('over')), mcp.read('health')") == "middle_calls_far\n93"
    assert lua.ok("routine(mcp.step('out')), routine(mcp.step('out')), mcp.step('out').at").split() == [
        "outer_calls_middle",
        "update_calls_outer",
        "main_calls_busy",
    ]
    assert lua.ok("mcp.step('over').at") == "main_calls_wait"


def test_step_over_passes_over_interrupts(lua, host, can_step):
    lua.ok("mcp.run_until('update_calls_slow', press 'Select') mcp.write('frames', 0)")
    assert lua.ok("routine(mcp.step('over')), mcp.read('frames')") == "update_calls_slow\n2"
    if can_step:
        # A frame ends shortly before its interrupt, or on some cores just after that has begun.
        lua.ok("mcp.wait(2) mcp.run_until('slow_loop', press 'Select') mcp.wait(1) mcp.write('frames', 0)")
        lua.ok("while chain(mcp.backtrace()):find('!') do mcp.step('out') end mcp.write('frames', 0)")
        steps = lua.ok("local t = {} for i = 1, 80 do t[i] = routine(mcp.step('over')) end return table.concat(t, ' ')")
        assert not {"vblank", "vblank_calls_count", "count_frame", "frames_store"} & set(steps.split())
        assert host.kind != "mgba" or lua.ok("mcp.read('frames')") != "0"


def test_run_until_a_write_that_meets_a_condition(lua):
    stop = lua.call(
        """stop = mcp.run_until{write = 'health',
          when = function(hit) return hit.new < 85 and mcp.read('health') < 85 end,
          action = function() for _ = 1, 9 do mcp.press('A') end end}"""
    )
    assert stop.held, stop
    assert lua.ok("stop.at, stop.old, stop.new, mcp.read('health')").split() == ["inner_store", "86", "79", "79"]
    assert lua.ok("chain(stop.callers), chain(mcp.backtrace())") == f"{TO_INNER}\n{TO_INNER}"
    assert lua.ok("stop.registers.pc == mcp.registers().pc and stop.registers.pc > stop.pc") == "true"


def test_run_until_a_read_a_range_and_an_instruction(lua):
    assert lua.ok("mcp.run_until({read = 'health'}, press 'A').at") == "inner_load"
    fifth = "{write = 'buffer', length = 8, when = function(hit) return hit.new == 0x15 end, action = press 'B'}"
    assert lua.ok(f"mcp.wait(3) stop = mcp.run_until{fifth} return stop.old, stop.callers[1].at").split() == [
        "5",
        "second_calls_copy",
    ]
    assert lua.ok("mcp.read('buffer+4'), mcp.read('buffer+5'), mcp.read(stop.address)").split() == ["21", "6", "21"]
    second = "function(hit) return hit.callers[1].at == 'second_calls_copy' end"
    assert (
        lua.ok(f"mcp.wait(3) return mcp.run_until{{exec = 'copy', when = {second}, action = press 'B'}}.at") == "copy"
    )
    assert lua.ok("mcp.read('buffer')") == "1"


def test_run_until_says_what_went_wrong(lua):
    assert lua.ok("mcp.run_until({write = 'health'}, 2)").startswith("false\nno write of ")
    assert "oh no" in lua.error("mcp.run_until{write = 'frames', when = function() error('oh no') end}")
    assert "cannot wait" in lua.error("mcp.run_until{exec = 'busy', when = function() mcp.wait(1) end}")
    assert "was stopped" in lua.error("mcp.run_until{exec = 'busy', when = function() while true do end end}")
    assert "one of" in lua.error("mcp.run_until{write = 'health', read = 'health'}")
    assert 'unknown option "wen"' in lua.error("mcp.run_until{write = 'health', wen = print}")


def test_references_tell_what_has_run(lua, system):
    def found(place):
        rows = f"each(mcp.references('{place}'), function(h) return h.at, h.kind, tostring(h.ran) end)"
        return lua.ok(rows).splitlines()

    assert sorted(found("add_score"))[0] == "handlers pointer nil"
    assert {row.rpartition(" ")[0] for row in found("copy")} == {"first_calls_copy call", "second_calls_copy call"}
    lua.ok("mcp.who_writes('health', press 'A')")
    health, lookalike = found("health"), "lookalike+0x4" if system == "gba" else "lookalike"
    assert {"inner_store write true", "never_store write false", f"{lookalike} write false"} <= set(health)
    assert any(row.startswith("inner_load read") for row in health)
    assert health.index("inner_store write true") < health.index("never_store write false")


@pytest.mark.systems("gb", "nes")
def test_references_know_banks(lua):
    rows = "each(mcp.references('%s'), function(h) return h.at, h.kind, tostring(h.guess) end)"
    assert "jump nil" in lua.ok(rows % "slow_loop")
    # Bank 1's own jump cannot mean that address in bank 2.
    address = int(lua.ok("mcp.disassemble('slow_loop', 1)[1].address"))
    assert "jump" not in lua.ok(rows % f"02:{address:04X}")
    assert "far_calls_inner call true" in lua.ok(rows % "inner")


def test_operands_have_names(lua, system):
    register = {"gb": "rDMA", "nes": "OAMDMA", "sfc": "MDMAEN", "gba": "stm"}[system]
    assert register in lua.ok("mcp.who_writes('dma_target', press 'Start')[1].code")
    assert lua.ok("mcp.disassemble('first_calls_copy', 1)[1].code").endswith(" copy")
    assert "health" in lua.ok("mcp.disassemble('inner', 3)")


def test_a_trace_names_the_bank_that_is_called(lua, can_step, system):
    if can_step and system != "gba":
        lua.ok("mcp.run_until('far_calls_inner', press 'A')")
        assert lua.ok("mcp.trace(1)[1].code").endswith(" inner")
    assert lua.ok("mcp.wait(3) return mcp.run_until('main_calls_busy').code").endswith(" busy")


def test_call_changes_memory_and_nothing_else(lua, system, can_step):
    first, second = {"gb": ("a", "b"), "gba": ("r0", "r1")}.get(system, ("a", "x"))
    call = f"mcp.call('add_pair', {{{first} = 30, {second} = 12}}).{first} & 0xFF"
    if not can_step:
        assert "cannot report every instruction" in lua.error(call)
        return
    look = "mcp.frame(), mcp.read('frames'), mcp.registers(), ticks, mcp.bytes(0, nil, 'rom') == rom"
    lua.ok("mcp.write('sram:0x0', 1) mcp.wait(2)" * (system == "gb"))  # mGBA then describes the game anew.
    lua.ok("ticks, rom = 0, mcp.bytes(0, nil, 'rom') mcp.on_frame(function() ticks = ticks + 1 end) mcp.save_state()")
    before = lua.ok(look)
    assert lua.ok(f"{call}, mcp.read('sum')") == "42\n42"
    assert lua.ok("mcp.call('inner') mcp.call('load_second') return mcp.read('health'), mcp.read('buffer')") == "93\n17"
    assert lua.ok("mcp.call('outer') return mcp.read('health')") == "86"
    assert lua.ok(look) == before
    assert lua.ok("mcp.press('A') return mcp.read('health'), ticks") == "79\n3"


def test_a_call_that_fails_changes_nothing(lua, system, can_step):
    if not can_step:
        assert "cannot report every instruction" in lua.error("mcp.call('forever')")
        return
    look = "mcp.frame(), mcp.registers(), mcp.hexdump('health', 64), mcp.bytes(0, nil, 'rom') == rom"
    lua.ok("rom = mcp.bytes(0, nil, 'rom') mcp.save_state()")
    before = lua.ok(look)
    assert "within 500 instructions, and was at forever_loop" in lua.error("mcp.call('forever', {}, 500)")
    assert "may wait for an interrupt" in lua.error("mcp.call('slow', {}, 20000)", timeout_ms=60_000)
    assert 'unknown register "q"' in lua.error("mcp.call('add_pair', {q = 1})")
    if system in ("gb", "nes"):
        assert "switches banks" in lua.error("mcp.call('middle')")
        assert "too wide" in lua.error("mcp.call('add_pair', {a = 256})")
    lua.error("mcp.call('forever', {}, 30000) while true do end", timeout_ms=30)
    assert lua.ok(look, timeout_ms=60_000) == before
    assert lua.ok("mcp.press('A') return mcp.read('health')") == "93"


def test_profile(lua, can_step):
    if not can_step:
        assert "cannot report every instruction" in lua.error("mcp.profile(4)")
        return
    lua.ok("rows = mcp.profile(4)", timeout_ms=60_000)
    rows = dict(row.split() for row in lua.ok("each(rows, function(r) return r.at, r.instructions end)").splitlines())
    assert next(name for name in rows if name != "wait_frame") == "busy"
    assert 4 * 500 < int(rows["busy"]) < 4 * 700
    assert lua.ok(
        "local sum = 0 for _, r in ipairs(rows) do sum = sum + r.share end return math.abs(sum - 1) < 0.01"
    ) == ("true")


def test_a_crash_gives_one_notice_with_its_backtrace(lua, host, system, can_step):
    lua.ok("mcp.registers()")
    assert "crashed" not in lua.call("mcp.press('A') mcp.press('Select') mcp.wait(20)").whole
    reply = lua.call("mcp.press('Down') mcp.wait(10)").whole
    if (host.kind, system) == ("mesen", "gba"):  # It runs that instruction as a load.
        assert "crashed" not in reply
        return
    callers = " < crash_calls_broken < update_calls_crash < main_calls_update" * can_step
    assert f"the game has crashed: the CPU is at an illegal instruction, at jam{callers}" in reply
    assert "crashed" not in lua.call("mcp.wait(10)").whole
    assert not can_step or lua.ok("chain(mcp.backtrace())") == "crash_calls_broken update_calls_crash main_calls_update"
    again = lua.call("mcp.load_state('booted') mcp.wait(10) mcp.press('A') return mcp.read('health')")
    assert again.text == "93"
