-- Puts BizHawk's adapter together, and runs it as the script's body. That is resumed twice a frame, and about 50 times
-- a second while paused. A hold is a pause, so that the window stays alive; the bridge blocks it for only so long.

local import = ...

---The libraries that the bridge cannot do without, with a function of each.
local NEEDED = { client = "getversion", console = "log", emu = "getsystemid", event = "onframeend",
  gameinfo = "getromhash", joypad = "set", memory = "read_u8", movie = "isloaded", savestate = "save" }

local main = debug.getregistry()[1]

---Before 2.11, a .NET exception in any script stays on the main thread's stack, and fails every later call.
local function clear_exception()
  if coroutine.status(main) == "suspended" then coroutine.close(main) end
end

local function run()
  local driver = import("adapter.driver")
  local bridge = import("core.bridge")
  local adapter = import("emulators.bizhawk.adapter")
  local api = import("emulators.bizhawk.api")
  local pad = import("emulators.bizhawk.pad")
  local tracked = import("runtime.callbacks")
  local tasks = import("runtime.tasks")

  import("emulators.bizhawk.controls")
  import("emulators.bizhawk.video")
  if not bridge.start(adapter) then return end
  api.listen("onframeend", function(...)
    pad.frame_ended()
    bridge.frame(...)
  end)
  api.listen("onloadstate", function(...)
    if not tasks.current then bridge.touched() end
    tracked.dispatch("onloadstate", ...)
  end)
  for _, name in ipairs({ "onexit", "onconsoleclose" }) do
    api.listen(name, function()
      tracked.dispatch(name)
      bridge.stop()
    end)
  end

  local drive, hand_back = driver.new({
    is_paused = function() return client.ispaused() end,
    set_paused = function(paused) (paused and client.pause or client.unpause)() end,
    needs_a_turn = pad.needs_a_turn,
    give_turn = function()
      coroutine.yield()
      clear_exception()
    end,
    patience = 0.04,
  })

  function adapter.stopped()
    hand_back()
    for _, id in pairs(api.listeners) do event.unregisterbyid(id) end
  end

  drive()
end

---@return string? problem why it cannot start
return function()
  for name, member in pairs(NEEDED) do
    if type(_G[name]) ~= "table" or not _G[name][member] then
      return ("another script has replaced BizHawk's `%s`; put emulua before it, and reboot the core"):format(name)
    end
  end
  clear_exception()
  run()
end
