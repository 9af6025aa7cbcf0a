-- The loop for an emulator that is held by pausing it, and moved on by letting it run until the bridge has had
-- enough. Its window stays alive meanwhile, and the person's own pause comes first.

local import = ...
local bridge = import("core.bridge")

---@class Pausable
---@field is_paused fun(): boolean
---@field set_paused fun(paused: boolean)
---@field needs_a_turn fun(): boolean no frame may pass before the next
---@field give_turn fun() returns after at most one frame, of which `bridge.frame` has then heard
---@field patience number how many seconds the bridge may keep the emulator waiting

local driver = {}

---@param emulator Pausable
---@return fun() run returns when the bridge has stopped
---@return fun() hand_back leaves the pause as the person had it
function driver.new(emulator)
  local paused = emulator.is_paused()
  local by_person = paused

  ---@param wanted boolean
  local function set_paused(wanted)
    if wanted ~= emulator.is_paused() then emulator.set_paused(wanted) end
    paused = wanted
  end

  local function run()
    while bridge.running do
      if emulator.is_paused() ~= paused then
        paused, by_person = not paused, not paused
        bridge.overrule(paused)
      end
      local wish = bridge.serve(emulator.patience, by_person)
      if not bridge.running then break end
      if emulator.is_paused() ~= paused then by_person = not paused end -- A snippet did that.
      set_paused(emulator.needs_a_turn() or wish == "hold" or wish == "free" and by_person)
      emulator.give_turn()
    end
  end

  return run, function() set_paused(by_person) end
end

return driver
