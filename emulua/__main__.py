import os
import sys

# `python -m` looks in the current folder first, and an MCP client's is the person's workspace, with any mcp.py in it.
if not sys.flags.safe_path and sys.path[0] == os.getcwd():
    del sys.path[0]

from emulua.cli import main

main()
