"""Scripts of several files, and other people's libraries, inside the sandbox."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import emulua
from tests.hosts import named_by
from tests.session import cli

PROJECT = {
    "util.lua": "\ufeffreturn {name = ..., folder = debug.getinfo(1, 'S').source:match('^@(.*/)')}\r\n",
    "lib/deep/init.lua": "loads = (loads or 0) + 1 return require('util').name .. '+deep'",
    "vendor/extra.lua": "return 'extra'",
    "données.txt": "data",
    "broken.lua": "local function inner()\n  error('why')\nend\ninner()",
    "loop.lua": "require('loop')",
    ".secret": "key",
}


@pytest.fixture
def run(home, embedded, tmp_path):
    folder = tmp_path / "Zoë's 100% project"
    for name, text in PROJECT.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    (tmp_path / "outside.lua").write_text("return 1")

    def run(code, *options):
        (folder / "main.lua").write_text(code, "utf-8")
        ran = cli(home, "run", folder / "main.lua", *options)
        return ran.stdout + ran.stderr

    run.folder = folder
    return run


@pytest.mark.parametrize("options", [[], ["--unsafe"]])
def test_require_works_as_luas_own(run, options):
    main = """
        local here = debug.getinfo(1, "S").source:match("^@(.*[/\\\\])")
        package.path = package.path .. ";" .. here .. "vendor/?.lua"
        package.preload.made = function(name) return name end
        print(require("util").name, require("lib.deep"), require("lib.deep"), loads, require("extra"), require("made"))
        print(io.open(require("util").folder .. "données.txt"):read("a"), io.lines("données.txt")())
        print(dofile(here .. "vendor/extra.lua"), package.searchpath("util", package.path), package.loaded.extra)
        loads = nil"""
    shown = "util\tutil+deep\tutil+deep\t1\textra\tmade\ndata\tdata\nextra\t./util.lua\textra\n"
    assert run(main, *options) == shown


def test_each_run_reads_its_files_as_they_are_now(run, home):
    (home.work / "util.lua").write_text("return {name = 'of the work folder'}")
    (home.work / "shared.lua").write_text("return 'shared'")
    assert run("return require('util').name, require('shared')") == "util\nshared\n"
    (run.folder / "util.lua").write_text("return {name = 'edited'}")
    assert run("return require('util').name") == "edited\n"
    assert cli(home, "run", "-e", "require('util').name").stdout == "of the work folder\n"


def test_it_writes_only_to_the_work_folder_and_hides_nothing_there(run, home):
    count = "io.open('n', 'a'):write('x'):close() return #mcp.load('n')"
    assert (run(count), run(count)) == ("1\n", "2\n")
    assert "lies beside the script" in run("io.open('données.txt', 'a')")
    assert ((run.folder / "données.txt").read_text(), [file.name for file in home.work.iterdir()]) == ("data", ["n"])
    here = "local here = require('util').folder "
    for code in (
        "io.open(here .. 'x', 'w')",
        "os.remove(here .. 'util.lua')",
        "dofile(here .. '../outside.lua')",
        "dofile('../outside.lua')",
        "io.open(here .. '.secret')",
        "io.open(here .. 'SECRET~1')",
        "package.path = here .. '../?.lua' require('outside')",
    ):
        assert "the sandbox refuses" in run(here + code), code
    assert run("return io.open('.secret') == nil") == "true\n"


def test_no_later_call_gets_its_folder(run, home):
    run("local here = require('util').folder function peek() return io.open(here .. 'util.lua') end")
    assert "the sandbox refuses" in cli(home, "run", "-e", "peek()").stderr


def test_errors_name_the_file(run):
    assert "broken.lua:2: why\n  line 2 of broken.lua, in inner: error('why')\n" in run("require('broken')")
    assert "module 'absent' not found:\n\tno field package.preload['absent']\n\tno file" in run("require('absent')")
    assert "module 'loop' requires itself" in run("require('loop')")


def test_a_replay_and_an_exported_test_find_its_files(run, home, tmp_path):
    assert run("mcp.hold() return require('lib.deep')") == "util+deep\n"
    checked = cli(home, "replay", "1", "--check")
    assert checked.returncode == 0, checked.stderr
    assert cli(home, "export", "1", tmp_path / "test_exported.py").returncode == 0
    rom = ["--emulua-rom", tmp_path / "host/quest.gb"]
    ran = subprocess.run([sys.executable, "-m", "pytest", "test_exported.py", *rom], cwd=tmp_path, capture_output=True)
    assert ran.returncode == 0, ran.stdout


def test_penlight(home, embedded, tmp_path):
    library = Path("Z:" * (os.name == "nt") + "/usr/share/lua/5.1/pl")
    shutil.copytree(library, tmp_path / "pl")
    # These want LuaFileSystem, which is native.
    native = {"app", "dir", "file", "path", "test"}
    names = sorted({file.stem for file in library.glob("*.lua")} - native - {"init", "strict"})
    assert len(names) > 30
    with emulua.connect() as game:
        code = (
            " ".join(f"require('pl.{name}')" for name in names)
            + """
            require("pl")
            local Point = class()
            function Point:_init(x) self.x = x end
            stringx.import()
            require("pl.strict")
            return pretty.write(List{3, 1}:sorted(), ""), Point(4).x, ("a b"):split()[2], mcp.read(0x134) > 0"""
        )
        assert game.execute(code, script=tmp_path / "main.lua").values == ("{1,3}", 4, "b", True)


def test_serpent(home, embedded):
    shutil.copy(named_by("EMULUA_TEST_SERPENT", "serpent.lua"), home.work / "serpent.lua")
    with emulua.connect() as game:
        code = "local s = require('serpent') return select(2, s.load(s.dump({1, a = {2.5}, f = 'x'})))"
        assert game.execute(code).value == {1: 1, "a": [2.5], "f": "x"}
