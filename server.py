"""Starts emulua's MCP server on standard input and output; takes the options of `emulua serve`."""

import sys

from emulua.cli import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
