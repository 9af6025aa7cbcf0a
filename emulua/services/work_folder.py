"""Lists the snippets' folder, which Lua cannot do."""

import logging
import os
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from emulua.logs import tolerate
from emulua.paths import Home

_log = logging.getLogger(__name__)

_MOST_ENTRIES = 10_000


def _entries(root: Path) -> Iterator[os.DirEntry[str]]:
    """Those nearest the top first. A link to a folder is not followed, as it may lead in a circle."""
    folders = deque([str(root)])
    while folders:
        with tolerate(_log, "list a folder", OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)


def listing() -> dict[str, Any]:
    """`sizes` has each file's, by its name from the folder. `cut` says that there is more."""
    root, sizes = Home().work, {}
    entries = list(islice(_entries(root), _MOST_ENTRIES + 1))
    for entry in entries[:_MOST_ENTRIES]:
        with tolerate(_log, "look at a file", OSError):  # It may just have gone.
            if entry.is_file():
                # A name need not be valid in any encoding.
                name = Path(entry.path).relative_to(root).as_posix().encode("utf-8", "replace").decode()
                sizes[name] = entry.stat().st_size
    return {"sizes": sizes, "cut": len(entries) > _MOST_ENTRIES}
