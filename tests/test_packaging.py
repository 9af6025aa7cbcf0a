"""emulua works when installed away from its checkout."""

import os
import shutil
import site
import subprocess
import sys

import pytest

from tests.hosts import not_on_windows
from tests.session import ROOT


@pytest.mark.parametrize("way", ["wheel", pytest.param("git", marks=not_on_windows)])
def test_an_installed_copy_runs_the_demo(home, tmp_path, way):
    def run(*command, **options):
        done = subprocess.run(command, capture_output=True, text=True, **{"cwd": tmp_path} | options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    source, pip = tmp_path / "source", [sys.executable, "-m", "pip", "--quiet"]
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", source)
        (wanted,) = tmp_path.glob("emulua-*.whl")
    else:
        for step in (["init"], ["add", "."], ["commit", "-m", "all"]):
            run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", *step, cwd=source)
        wanted = f"git+{source.as_uri()}"
    run(*pip, "install", "--no-deps", "--target", "installed", wanted)
    shutil.rmtree(source)

    # The dependencies are borrowed from the tests' environment, behind the installed copy.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "installed"), *site.getsitepackages()])}
    where = run(sys.executable, "-c", "import emulua.paths; print(emulua.paths.BRIDGES)", env=env)
    assert where.startswith(str(tmp_path / "installed"))
    assert "address = 0xC0A2" in run(sys.executable, "-m", "emulua", "demo", env=env)
