"""The side process. The launcher starts it as one of:

python -m emulua.hosts libretro CORE ROM SYSTEM_FOLDER SAVE_FOLDER [SAVE]
python -m emulua.hosts retroarch PORT
python -m emulua.hosts pcsx2 SLOT
"""

import sys
from importlib import import_module

from emulua import logs
from emulua.errors import EmuluaError
from emulua.hosts import side

try:
    logs.start()
    kind, *arguments = sys.argv[1:]
    side.run(kind, import_module(f"emulua.hosts.{kind}").Machine(*arguments))
except (EmuluaError, OSError) as error:
    sys.exit(str(error))
