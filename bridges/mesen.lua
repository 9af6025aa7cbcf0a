-- emulua's bridge for Mesen 2.1 and MesenCE 2.2. Open it in Debug > Script Window.

if not io then
  emu.log('emulua needs one permission. In this window, open Script > Settings > Restrictions, tick')
  emu.log('"Allow access to I/O and OS functions", and run the script again.')
  return
end

-- Mesen puts the script's folder last on `package.path`, unless it has an apostrophe. On Windows, `io` cannot open an
-- accented path as Mesen spells it, so `emulua setup` fills in a spelling that it can.
local INSTALLED = ""
local import, problem = nil, "open the mesen.lua that `emulua setup` names"
for _, folder in ipairs({ (package.path:match("([^;]*)%?%.lua$") or ".") .. "/",
  debug.getinfo(1, "S").source:match("^@(.*[/\\])") or "", INSTALLED }) do
  local boot = not import and loadfile(folder .. "emulua/boot.lua")
  if boot then import, problem = boot(folder) end
end
if not import then return emu.log("emulua: " .. problem) end

coroutine.wrap(import("emulators.mesen.start"))() -- Mesen's time-out watches the main thread.
