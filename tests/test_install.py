"""`emulua setup` clears away what older versions installed, and nothing else."""

import shutil
import subprocess

import pytest

from emulua import install
from emulua.paths import BRIDGES
from tests.hosts import not_on_windows
from tests.session import ROOT, cli

RELEASE = "a9a1c48"


def tree(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*")}


@pytest.fixture
def fresh(home):
    """What a first installation holds."""
    return tree(home.bridges)


@pytest.fixture
def released(home, fresh):
    archive = subprocess.run(["git", "archive", RELEASE, "bridges"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the released commit")
    shutil.rmtree(home.bridges)
    subprocess.run(["tar", "-x"], cwd=home.root, input=archive.stdout, check=True)
    return home.bridges / "emulua"


@not_on_windows
def test_the_released_layout_goes(home, fresh, released):
    assert {"emulua/tasks.lua", "emulua/lib"} <= tree(home.bridges) - fresh
    assert cli(home, "setup").returncode == 0
    assert tree(home.bridges) == fresh
    assert install.is_current(home)


@not_on_windows
def test_a_users_own_files_stay(home, fresh, released, tmp_path):
    own = {name: f"-- {name}" for name in ("mine.lua", "lib/mine.lua", "tasks.lua", "../script.lua")}
    for name, text in own.items():
        (released / name).write_text(text)
    (released / "empty").mkdir()
    shutil.copy(released / "wire.lua", released / "my wire.lua")
    (released / "analysis").rename(tmp_path / "linked")
    (released / "analysis").symlink_to(tmp_path / "linked")
    linked = tree(tmp_path / "linked")
    assert cli(home, "setup").returncode == 0
    assert {name: (released / name).read_text() for name in own} == own
    assert tree(tmp_path / "linked") == linked
    kept = ("mine.lua", "lib", "lib/mine.lua", "tasks.lua", "empty", "my wire.lua", "analysis")
    assert tree(home.bridges) - fresh == {"script.lua", *(f"emulua/{name}" for name in kept)}


def test_any_later_layout_goes_too(home, fresh, tmp_path, monkeypatch):
    later = shutil.copytree(BRIDGES, tmp_path / "later")
    (later / "emulua/new/deep").mkdir(parents=True)
    (later / "emulua/new/deep/module.lua").write_text("return {}")
    with monkeypatch.context() as patch:
        patch.setattr(install, "BRIDGES", later)
        install.bridges(home)
    assert "emulua/new/deep/module.lua" in tree(home.bridges)
    install.bridges(home)
    assert tree(home.bridges) == fresh
