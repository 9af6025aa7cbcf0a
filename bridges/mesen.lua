-- emulua's bridge for Mesen 2.1 and MesenCE 2.2. Open it in Debug > Script Window.

if not io then
  emu.log('emulua needs one permission. In this window, open Script > Settings > Restrictions, tick')
  emu.log('"Allow access to I/O and OS functions", and run the script again.')
  return
end

-- Mesen puts the script's folder last on `package.path`, unless it has an apostrophe. On Windows,
-- `io` cannot open an accented path as Mesen spells it, but can as the environment does.
local import
for _, folder in ipairs({ (package.path:match("([^;]*)%?%.lua$") or ".") .. "/",
  debug.getinfo(1, "S").source:match("^@(.*[/\\])") or "",
  (os.getenv("EMULUA_HOME") or (os.getenv("USERPROFILE") or os.getenv("HOME") or "") .. "/.emulua") .. "/bridges/" }) do
  local boot = not import and loadfile(folder .. "emulua/boot.lua")
  import = import or boot and boot(folder)
end
if not import then return emu.log("emulua: open the mesen.lua that `emulua setup` names") end

local bridge = import("core.bridge")
local adapter = import("emulators.mesen.adapter")

import("emulators.mesen.clock")
import("emulators.mesen.cpu")
import("emulators.mesen.api")

coroutine.wrap(bridge.start)(adapter) -- Mesen's time-out watches the main thread.
