"""What a snippet asks its client for, because Python has the libraries.

A question may be asked twice, so the second time a service must change nothing. It raises ValueError for bad
input, and the snippet gets those words as its error.
"""

import logging
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import ValidationError, validate_call

from emulua.errors import EmuluaError

#: Each is imported when it is first asked for.
SERVICES = {
    "apply_patch": "emulua.services.patching:apply",
    "checksums": "emulua.services.patching:repairs",
    "crop": "emulua.pictures:cropped",
    "decode_cheat": "emulua.services.cheats:decode",
    "disassemble": "emulua.services.disassembly:listings",
    "encode": "emulua.services.encoding:encode",
    "encode_cheat": "emulua.services.cheats:encode",
    "export_patch": "emulua.services.patching:export",
    "files": "emulua.services.work_folder:listing",
    "gif": "emulua.services.gif:blocks",
    "label": "emulua.services.labels:append",
    "palette": "emulua.services.graphics.views:palette",
    "sprites": "emulua.services.graphics.views:sprites",
    "symbols": "emulua.services.symbols:parse",
    "tbl": "emulua.services.tbl:parse",
    "tilemap": "emulua.services.graphics.views:tilemap",
    "tiles": "emulua.services.graphics.viewer:tiles",
    "unzip": "emulua.services.patching:unzip",
    "what_draws": "emulua.services.graphics.views:what_draws",
}

_log = logging.getLogger(__name__)


class ServiceError(EmuluaError):
    """A service has no value to give."""


@cache
def _load(target: str) -> Callable[..., Any]:
    function: Callable[..., Any] = pkgutil.resolve_name(target)
    return validate_call(function)


def call(name: str, arguments: dict[str, Any]) -> Any:
    """Raises ServiceError, and nothing else."""
    if name not in SERVICES:
        raise ServiceError(f"the client has no service {name!r}; it has {', '.join(SERVICES)}")
    try:
        return _load(SERVICES[name])(**arguments)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise ServiceError(f"the {name} service got a bad argument: {field}: {first['msg']}") from error
    except (ValueError, EmuluaError) as error:
        raise ServiceError(str(error)) from error
    except Exception as error:
        _log.exception("the %s service failed", name)
        raise ServiceError(f"the {name} service failed: {error!r}") from error
