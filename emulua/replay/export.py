"""Writes journalled calls as a Lua script, a pytest file or a write-up."""

import base64
import re
import textwrap
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

from emulua.errors import EmuluaError
from emulua.journal.reader import Entry, Journal
from emulua.pictures import readable
from emulua.replay import plan
from emulua.source import lua_string, one_line, printable


def _title(entries: list[Entry]) -> str:
    first, last = entries[0], entries[-1]
    span = f"Call #{first.seq}" if first is last else f"Calls #{first.seq} to #{last.seq}"
    return one_line(f"{span} on {first.rom} ({first.kind})")


def _long_string(code: str) -> str:
    level = "=" * max((len(run) + 1 for run in re.findall(r"\](=*)(?=\])", code)), default=0)
    return f"[{level}[\n{code}\n]{level}]"


def _lua(journal: Journal, entries: list[Entry], path: Path) -> Iterator[str]:
    yield f"-- {_title(entries)}, exported by emulua. It starts from the game as it is:"
    yield f"--   emulua run --timeout-ms {min(sum(entry.timeout_ms for entry in entries), 3_600_000)} FILE\n"
    yield 'local function show(...) if select("#", ...) > 0 then print(...) end end'
    for entry in entries:
        yield f"\n-- #{entry.seq}: {one_line(entry.description)}"
        if entry.script:
            yield f"-- It reads the files beside {one_line(entry.script)}, so keep this file in that folder."
        arguments = f"{_long_string(entry.code)}, {lua_string(entry.description)}"
        if entry.outcome == "ok":
            yield f"-- It gave: {one_line(entry.text, 100) or 'nothing'}\nshow(mcp.run({arguments}))"
        elif entry.outcome == "failed":
            yield f"-- It failed partway: {one_line(entry.text, 100)}\nshow(pcall(mcp.run, {arguments}))"
        else:
            yield "-- It did not run to its end, and is left out."


def _python_string(text: str) -> str:
    if "\n" in text and text == printable(text) and not re.search(r'"""|["\\]$|\r', text):
        return f'r"""{text}"""'
    return repr(text)


def _python_call(journal: Journal, entry: Entry, numbered: bool) -> Iterator[str]:
    yield f"\n    # #{entry.seq}: {one_line(entry.description)}"
    extra = f", timeout_ms={entry.timeout_ms}" * (entry.timeout_ms != 10_000) + ", roomy=True" * entry.roomy
    extra += f", script={entry.script!r}" * bool(entry.script) + f", replays={entry.seq}" * numbered
    call = f"emulator.execute({_python_string(entry.code)}, {entry.description!r}{extra})"
    if entry.outcome != "ok":
        yield f"    with pytest.raises(emulua.SnippetError):\n        {call}"
        return
    yield f"    result = {call}"
    if entry.digest:
        yield f"    assert result.digest() == {entry.digest!r}"
    else:
        yield f"    assert result.text == {_python_string(entry.text)}"
    if entry.output_digest:
        yield f"    assert result.reply.output_digest == {entry.output_digest!r}"
    elif entry.output:
        yield f"    assert result.output == {_python_string(entry.output)}"
    if entry.pictures:
        yield f"    assert result.fingerprints == {[journal.fingerprint(name) for name in entry.pictures]!r}"


def _rom_path(journal: Journal, entry: Entry) -> str | None:
    """mGBA's window does not say where its ROM is, but a call to the same game in another emulator may have."""
    if entry.rom_path or not entry.identity:
        return entry.rom_path
    paths = (other.rom_path for other in journal.newest_first() if other.identity == entry.identity)
    return next((path for path in paths if path and Path(path).is_file()), None)


def _python(journal: Journal, entries: list[Entry], path: Path) -> Iterator[str]:
    first, constants = entries[0], dict[bytes, str]()

    def carried(data: bytes, kind: str) -> str:
        name = constants.setdefault(data, f"{kind}_{len(constants) + 1}")
        return f"zlib.decompress(base64.b64decode({name}))"

    yield f"# {_title(entries)}, exported by emulua.\n# To try another build: pytest FILE --emulua-rom ROM\n"
    steps = list(plan.exactly(journal, entries))
    if any(isinstance(step, plan.Restore | plan.Provide) for step in steps):
        yield "import base64\nimport zlib\n"
    failures = any(isinstance(step, plan.Run) and step.entry.outcome != "ok" for step in steps)
    numbered = any("last_write" in entry.code for entry in entries)  # Only that names calls in a value.
    yield "import pytest\n" + "\nimport emulua\n" * failures + "\n"
    options = f"emulator={first.kind!r}, scratch=True, symbols={bool(first.symbols)}"
    yield f"@pytest.mark.emulua(rom={_rom_path(journal, first)!r}, {options})"
    yield f"def test_calls_{first.seq}_to_{entries[-1].seq}(emulator):"
    for step in steps:
        if isinstance(step, plan.Caveat):
            yield f"    # Note: {one_line(step.text)}."
        elif isinstance(step, plan.Reload):
            yield "\n    emulator.reload()"
        elif isinstance(step, plan.Restore):
            yield f"    emulator.restore({carried(step.checkpoint, 'CHECKPOINT')})"
        elif isinstance(step, plan.Provide):
            yield f"    emulator.provide_state({carried(step.state, 'STATE')})"
        else:
            yield from _python_call(journal, step.entry, numbered)
    for data, name in constants.items():
        lines = textwrap.fill(base64.b64encode(zlib.compress(data, 9)).decode(), 100)
        yield f'\n\n{name} = """\n{lines}\n"""'


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text)}\n{fence}\n"


def _plain_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&!|]", r"\\\g<0>", one_line(text))


def _markdown(journal: Journal, entries: list[Entry], path: Path) -> Iterator[str]:
    folder = path.with_name(f"{path.stem}-pictures")
    yield f"# {_plain_markdown(_title(entries))}\n"
    for entry in entries:
        yield f"## {entry.seq}. {_plain_markdown(entry.description)}\n"
        yield _fenced(entry.code, "lua")
        if shown := entry.shown():
            yield _fenced(shown, "text")
        for number, name in enumerate(entry.pictures, 1):
            picture = folder / f"{entry.seq}-{number}.png"
            folder.mkdir(exist_ok=True)
            picture.write_bytes(readable(journal.read_file(name)))
            yield f"![Screenshot {number} of call {entry.seq}]({quote(folder.name)}/{picture.name})\n"


_WRITERS: dict[str, Callable[[Journal, list[Entry], Path], Iterator[str]]] = {
    ".lua": _lua,
    ".py": _python,
    ".md": _markdown,
}


def write(journal: Journal, entries: list[Entry], path: Path) -> None:
    writer = _WRITERS.get(path.suffix.lower())
    if writer is None:
        raise EmuluaError(f"cannot export to {path.name}: its name must end in {', '.join(_WRITERS)}")
    path.write_text("\n".join(writer(journal, entries, path)) + "\n", "utf-8")
