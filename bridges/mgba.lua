-- emulua's bridge for mGBA 0.10 and 0.11. Load it from Tools > Scripting > File > Load script.

-- On Windows, `io` cannot open an accented path as mGBA spells it, but can as the environment does.
local import
for _, folder in ipairs({ debug.getinfo(1, "S").source:match("^@(.*[/\\])") or "",
  (os.getenv("EMULUA_HOME") or (os.getenv("USERPROFILE") or "") .. "/.emulua") .. "/bridges/" }) do
  local boot = not import and loadfile(folder .. "emulua/boot.lua")
  import = import or boot and boot(folder)
end
if not import then return console:error("emulua: load the mgba.lua that `emulua setup` names") end

local bridge = import("core.bridge")
local adapter = import("emulators.mgba.adapter")
local sockets = import("emulators.mgba.sockets")

adapter.sockets = sockets
import("emulators.mgba.api")

if bridge.start(adapter) and not emu then bridge.doze("no game") end
