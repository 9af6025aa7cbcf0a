-- emulua's bridge for mGBA 0.10 and 0.11. Load it from Tools > Scripting > File > Load script.

-- On Windows, `io` cannot open an accented path as mGBA spells it, so `emulua setup` fills in a spelling that it can.
local INSTALLED = ""
local import, problem = nil, "load the mgba.lua that `emulua setup` names"
for _, folder in ipairs({ package.loaded.debug.getinfo(1, "S").source:match("^@(.*[/\\])") or "", INSTALLED }) do
  local boot = not import and loadfile(folder .. "emulua/boot.lua")
  if boot then import, problem = boot(folder) end
end
if not import then return console:error("emulua: " .. problem) end

local bridge = import("core.bridge")
local adapter = import("emulators.mgba.adapter")

adapter.sockets = import("emulators.mgba.sockets")
import("emulators.mgba.api")

if bridge.start(adapter) and not emu then bridge.doze("no game") end
