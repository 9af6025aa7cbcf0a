-- The Game Gear, whose memory is the Master System's.

local import = ...

---@type Console
return setmetatable({ id = "GG" }, { __index = import("consoles.sms") })
