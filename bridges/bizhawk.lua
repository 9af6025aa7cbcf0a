-- emulua's bridge for BizHawk 2.9.1 to 2.11. Open it in Tools > Lua Console.

-- A script cannot see its own path, but it starts in its own folder.
local boot = loadfile("emulua/boot.lua")
local import, problem = nil, "open the bizhawk.lua that `emulua setup` names"
if boot then import, problem = boot("") end
if import then problem = import("emulators.bizhawk.start")() end
if problem then print("emulua: " .. problem) end
