"""A client stays with its emulator."""

import psutil
import pytest

import emulua
from emulua.client import Client
from emulua.link.cards import Cards
from emulua.link.messages import Request
from tests.hosts import GAMES, HOSTS, Windowless, not_on_windows, wait_for
from tests.rigs import each
from tests.session import Answer, Session, cli

ROM = str(GAMES / "quest.gb")


def launch(lua):
    return lua.tool("emulators", action="launch", rom=ROM).text.split()[1].rstrip(":")


def test_a_call_goes_to_the_emulator_last_launched_or_used(home):
    with Session(home) as lua:
        first = launch(lua)
        assert "emulator" not in lua.call("1").trailer
        second = launch(lua)
        for named, expected in ((None, second), (first, first), (None, first), (Windowless.kind, first)):
            answer = lua.call("mcp.info().id", emulator=named)
            assert answer.text == expected
            assert answer.trailer.endswith(f"  emulator: {expected}")
        assert lua.tool("emulators", action="stop").text == f"stopped {first}"


def test_a_stop_does_not_end_another_in_place_of_one_that_died(home):
    with Session(home) as lua:
        first, second, third = launch(lua), launch(lua), launch(lua)
        psutil.Process(int(third.partition("-")[2])).kill()
        wait_for(lambda: len(Cards(home).all()) == 2)
        lua.tool("emulators", action="stop", emulator=first)
        assert f"{third}, which this client was using, has gone" in lua.tool("emulators", action="stop").text
        assert lua.ok("1", emulator=second).endswith("1")


def test_a_call_sent_right_behind_a_launch_is_for_that_emulator(home, embedded):
    with Session(home) as lua:
        launched = lua.portal.start_task_soon(lua.client.call_tool, "emulators", {"action": "launch", "rom": ROM})
        assert lua.ok("mcp.info().id") in Answer(launched.result()).text


@pytest.mark.parametrize("end", ["kill", "stop"])
@pytest.mark.parametrize("name", each(HOSTS))
def test_when_its_emulator_has_gone_no_other_gets_the_call(home, tmp_path, name, end):
    with Session(home) as lua:
        ours = launch(lua)
        lua.ok("1")
        with HOSTS[name](home, tmp_path / "host") as persons:
            if end == "kill":
                psutil.Process(int(ours.partition("-")[2])).kill()
            else:
                lua.tool("emulators", action="stop")
            for _ in range(2):
                refusal = lua.error("ran = true")
                assert refusal.startswith(f"did not run: {ours}, which this client was using, has gone")
                assert persons.card().id in refusal
            assert lua.ok("ran", emulator=persons.card().id).endswith("nil")
            assert lua.ok("mcp.info().id") == persons.card().id


@pytest.mark.parametrize("seen", [True, False])
def test_a_second_emulator_on_the_same_game_is_no_restart(home, tmp_path, embedded, seen):
    second = Windowless(home, embedded.folder if seen else tmp_path / "second")
    with emulua.connect() as game, second:
        if seen:
            game.execute("1")
        embedded.kill()
        wait_for(lambda: len(Cards(home).all()) == 1)
        with pytest.raises(emulua.NoEmulatorError, match="has gone"):
            result = game.send(Request("ran = true", ""))
            raise emulua.NoEmulatorError(result.text)
        with emulua.connect() as other:
            assert other.execute("ran").value is None


def lost(result):
    return [notice for notice in result.reply.notices if "Lua state is lost" in notice]


@pytest.mark.parametrize("used_before", [True, False])
def test_one_emulators_end_is_no_loss_of_anothers_state(home, tmp_path, embedded, used_before):
    with Client("python") as client, Windowless(home, tmp_path / "second") as second:
        if used_before:
            client.execute(Request("kept = 1", ""), second.card().id)
        client.execute(Request("1", ""), embedded.card().id)
        embedded.kill()
        result = client.execute(Request("kept", ""), second.card().id)
        assert (result.value, lost(result)) == (1 if used_before else None, [])


def test_a_new_launch_has_lost_nothing(home):
    with Session(home) as lua:
        first = launch(lua)
        lua.ok("1")
        psutil.Process(int(first.partition("-")[2])).kill()
        launch(lua)
        assert lua.ok("1") == "1"


@pytest.mark.parametrize("mishap", ["reload", "restart"])
@not_on_windows
def test_lost_state_is_told_once_and_by_the_emulator_that_lost_it(home, tmp_path, embedded, mishap):
    with Client("python") as client, HOSTS["mesen-standin"](home, tmp_path / "mesen") as mesen:
        before = mesen.card()
        for kind in ("mesen", "mgba"):
            client.execute(Request("kept = 1", ""), kind)
        if mishap == "reload":
            mesen.do("reload")
            mesen.wait_for_bridge(other_than=before.boot)
        else:
            mesen.kill()
            mesen.start()
        notices = [lost(client.execute(Request("1", ""), kind)) for kind in ("mgba", "mesen", "mesen")]
        assert [len(each) for each in notices] == [0, 1, 0]
        assert before.id in notices[1][0]


def test_each_interface_says_its_own_way_to_name_an_emulator(home):
    with Session(home) as lua, Session(home) as newcomer:
        launch(lua), launch(lua)
        assert "name one as `emulator`" in newcomer.error("1")
        for command in (["run", "-e", "1"], ["repl"], ["release"], ["clear"], ["stop"]):
            assert "name one with --emulator:" in cli(home, *command, input="").stderr, command


def test_the_command_line_says_its_own_way_when_its_emulator_has_gone(home, tmp_path, embedded):
    with emulua.connect(via="repl") as game, Windowless(home, tmp_path / "second"):
        embedded.kill()
        with pytest.raises(emulua.NoEmulatorError, match="to use another, name it with --emulator:"):
            game.execute("1")
