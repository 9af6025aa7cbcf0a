-- Puts Mesen's adapter together.

local import = ...
local bridge = import("core.bridge")
local adapter = import("emulators.mesen.adapter")

import("emulators.mesen.clock")
import("emulators.mesen.cpu")
import("emulators.mesen.video")
import("emulators.mesen.api")

return function()
  if bridge.start(adapter) and adapter.windowless then import("emulators.mesen.runner").stop_at_power_on() end
end
