"""Reads romhacking .tbl files, which map a game's bytes to text. docs/formats.md lists what is accepted.

bridges/emulua/mcp/text/tbl.lua decodes with the result, and describes its fields.
"""

import re
from typing import Any, NamedTuple

from emulua.services.lines import Lines, UnusableLineError

_LONGEST_KEY = 16  # bytes; real keys have three at most, and decoding tries every length
_GUESSES = {"cp932": "Shift-JIS", "cp1252": "Latin-1", "latin_1": "Latin-1"}

#: Comments, and Thingy's bookmarks: "(1A0h)text", "[1A0h-1FFh]dump", "{1A0h-file}insert".
_NOTE = re.compile(r"[;#]|//|[(\[{][0-9A-Fa-f]+[Hh)\]}-]")
#: Thingy's "@DE" is not a name, but a mark for the next character.
_TABLE_NAME = re.compile(r"@(?![0-9A-Fa-f]{2}\s*$)([^=]+)")
_ENTRY = re.compile(r"(?P<kind>[/\\*$!]?)(?P<key>[0-9A-Fa-f]+)(?P<gap>[ \t]*)(?:=(?P<value>.*))?")
_COUNT = re.compile(r"[0-9]{1,3}")
#: abcde's "<@items>:1", "3" and "<@items>:$FF", and the standard's "items:1".
_STEP = re.compile(
    r"(?:<@(?P<table>[^>]+)>:|(?P<bare>[^<:]+):)?(?:(?P<count>[0-9]{1,3})|\$(?P<stop>(?:[0-9A-Fa-f]{2})+))"
)


class _Row(NamedTuple):
    number: int
    table: str
    key: bytes
    entry: dict[str, Any]


def parse(data: bytes) -> dict[str, Any]:
    lines = Lines(data)
    rows = _read_rows(lines)
    if not rows:
        raise lines.refusal('the file has no table entries, such as "80=A"')
    start = rows[0].table
    # A name that nothing switches to is only a heading.
    targets = {start} | {step.get("table") for row in rows for step in row.entry.get("steps", ())}
    tables: dict[str, dict[bytes, dict[str, Any]]] = {row.table: {} for row in rows if row.table in targets}
    for number, table, key, entry in rows:
        if any(step.get("table", start) not in tables for step in entry.get("steps", ())):
            lines.skip(number, "the table that it switches to is not in this file; append it under its @name")
            continue
        known = tables.get(table, tables[start]).setdefault(key, {})
        if all(known.get(field, value) == value for field, value in entry.items()):
            known.update(entry)
        else:
            lines.skip(number, "an earlier line defines that key")
    result = {"tables": tables, "start": start, "longest": max(len(row.key) for row in rows)} | lines.report()
    return result | ({"guess": _GUESSES[lines.encoding]} if lines.encoding in _GUESSES else {})


def _read_rows(lines: Lines) -> list[_Row]:
    rows, table = [], ""
    for number, line in lines:
        if name := _TABLE_NAME.fullmatch(line):
            table = name[1].strip()
        elif not _NOTE.match(line):
            try:
                key, entry = _read_entry(line)
            except UnusableLineError as error:
                lines.skip(number, str(error))
            else:
                # "20=" is a placeholder, or a space that an editor trimmed. Left unknown, it shows in the text.
                if entry:
                    rows.append(_Row(number, table, key, entry))
    return rows


def _read_entry(line: str) -> tuple[bytes, dict[str, Any]]:
    match = _ENTRY.fullmatch(line)
    if not match or (match["value"] is None and match["kind"] not in ("/", "\\", "*")):
        raise UnusableLineError('expected an entry such as "80=A", "/FF" or "*FE"')
    if len(match["key"]) % 2 or len(match["key"]) > 2 * _LONGEST_KEY:
        raise UnusableLineError(f"a key is 1 to {_LONGEST_KEY} bytes of two hex digits each")
    kind, key, text = match["kind"], bytes.fromhex(match["key"]), match["value"] or ""
    if match["gap"]:
        text = text.removeprefix(" ") or text
    entry: dict[str, Any] = {"ends": kind in ("/", "\\"), "breaks": kind == "*"}
    if kind == "$":
        text, entry["steps"] = _read_control_code(key, text)
    elif kind == "!":
        entry["returns"] = text.rstrip().endswith(",-1")
        text, entry["steps"] = _read_switch(text.rstrip().removesuffix(",-1"), entry["returns"])
    entry["text"] = re.sub(r"\\[nr]", "\n", text)
    return key, {field: value for field, value in entry.items() if value}


def _read_control_code(key: bytes, value: str) -> tuple[str, list[dict[str, Any]]]:
    """Atlas counts the bytes that follow, "<color>,2"; Thingy gives only the count; the standard names each."""
    label, *parameters = value.split(",")
    if not parameters and _COUNT.fullmatch(label.strip()):
        label, parameters = "".join(f"<{byte:02X}>" for byte in key), [label]
    if len(parameters) == 1 and _COUNT.fullmatch(parameters[0].strip()):
        count = int(parameters[0])
    elif all(parameter.strip() and not parameter.strip().isdigit() for parameter in parameters):
        count = len(parameters)
    else:
        raise UnusableLineError('expected a count of bytes or their names, as in "$F0=[color],1" or "$F0=[move],x,y"')
    return label, [{"count": count}] if count else []


def _read_switch(value: str, returns: bool) -> tuple[str, list[dict[str, Any]]]:
    label, *parts = (part.strip() for part in value.split(","))
    # The standard's "items,1" has no label. abcde's "<[window]>,3" has no table, and its bytes are shown raw.
    if len(parts) == 1 and _COUNT.fullmatch(parts[0]) and label and not label.startswith("<"):
        label, parts = "", [f"{label.strip('[]')}:{parts[0]}"]
    steps = []
    for part in parts if parts or returns else [""]:
        match = _STEP.fullmatch(part)
        if not match:
            raise UnusableLineError('expected a switch such as "!F8=items,1" or "!F8=<label>,<@items>:1"')
        step = {
            "table": match["table"] or match["bare"],
            "count": int(match["count"] or 0),
            "stop": bytes.fromhex(match["stop"] or ""),
        }
        steps.append({field: setting for field, setting in step.items() if setting})
    return label[1:-1] if label.startswith("<") and label.endswith(">") else label, steps
