"""A real MCP client, on a real `emulua serve`, for plain synchronous tests."""

import base64
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from PIL import Image

ROOT = Path(__file__).parent.parent
#: Gives an unsafe snippet the bridge's own `import`.
IMPORT = """local import
    for index = 1, 9 do
      local name, value = debug.getupvalue(mcp.wait, index)
      import = name == "import" and value or import
    end
"""


class Answer:
    def __init__(self, result):
        self.failed = result.is_error
        self.whole = result.content[0].text
        self.text, _, self.trailer = (
            self.whole.rpartition("\n---\n") if "\n---\n" in self.whole else (self.whole, "", "")
        )
        self.pictures = [Image.open(BytesIO(base64.b64decode(block.data))) for block in result.content[1:]]
        self.held = "(held)" in self.trailer
        self.counts = {name: int(number) for name, number in re.findall(r"(\w+): (\d+)", self.trailer)}

    def __repr__(self):
        return self.whole


class RefusedError(Exception):
    """A call has failed with one of its session's `refusals`."""


class Session:
    refusals = ()

    def __init__(self, home, *options, env=None, only=None):
        self.home = home
        self.parameters = StdioServerParameters(
            command=sys.executable,
            args=[str(ROOT / "server.py"), *options],
            env=only or os.environ | {"EMULUA_HOME": str(home.root)} | (env or {}),
        )

    def __enter__(self):
        with ExitStack() as stack:
            self.portal = stack.enter_context(start_blocking_portal())
            self.client = stack.enter_context(self.portal.wrap_async_context_manager(Client(self.parameters)))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def tool(self, name, **arguments):
        return Answer(self.portal.call(self.client.call_tool, name, arguments))

    def begin(self, code, **arguments):
        """A future for a call; cancelling it cancels the MCP request."""
        arguments = {"code": code, "description": "test"} | arguments
        return self.portal.start_task_soon(self.client.call_tool, "execute_lua", arguments)

    def call(self, code, **arguments):
        answer = Answer(self.begin(code, **arguments).result())
        if answer.failed and any(refusal in answer.text for refusal in self.refusals):
            raise RefusedError(answer.text)
        return answer

    def ok(self, code, **arguments):
        answer = self.call(code, **arguments)
        assert not answer.failed, answer.whole
        return answer.text

    def error(self, code, **arguments):
        answer = self.call(code, **arguments)
        assert answer.failed, answer.whole
        return answer.text


def cli(home, *arguments, env=None, **options):
    """Run `emulua` as a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "emulua", *map(str, arguments)],
        env=os.environ | {"EMULUA_HOME": str(home.root)} | (env or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        **options,
    )
