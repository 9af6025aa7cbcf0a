"""The docs' Python examples run, and their links lead somewhere. tests/conformance runs the Lua ones."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.session import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [block for page in PAGES for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)]


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_python_example(home, tmp_path, example):
    shutil.copytree(ROOT / "games", tmp_path / "games")
    (tmp_path / "test_example.py").write_text(example)
    runner = ["-m", "pytest"] if "def test_" in example else []
    ran = subprocess.run([sys.executable, *runner, "test_example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
