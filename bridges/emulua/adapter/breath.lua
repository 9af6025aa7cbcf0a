-- Lets the window act during a hold, in an emulator whose window waits for the thread that the hold blocks.
--
-- A breath gives the emulator control for a moment, and then puts the state back. Whatever the person did
-- meanwhile must stay. It shows as a difference from running the same moment again, which is done until two runs
-- agree: the odd one out is the person's.

local import = ...
local host = import("base.host")
local bridge = import("core.bridge")
local output = import("runtime.output")

---What the adapter gives. `save` and `load` give nil if they must wait until Lua next runs.
---@class Lungs
---@field save fun(): string?
---@field load fun(state: string): boolean?
---@field turns integer how often Lua runs until the moment is over
---@field set_off? fun(state: string) makes the moment short

local breath = {}

-- Some of a window's actions take several moments, but none goes on.
local MOST_RUNS = 5

---`load` is the state to go to next, and `last` says that it ends the breath.
---@type {lungs: Lungs, wait: integer, runs: string[], start?: string, load?: string, last?: boolean}?
local now

local function set_off()
  if now.lungs.set_off then now.lungs.set_off(now.start) end
  now.wait = now.lungs.turns
end

---@param state string the machine after one more run
local function judge(state)
  local runs, agreed, odd = now.runs, false, nil
  for _, earlier in ipairs(runs) do
    if earlier == state then agreed = true else odd = earlier end
  end
  runs[#runs + 1] = state
  now.last = agreed or #runs == MOST_RUNS
  now.load = now.last and (agreed and odd or not agreed and state) or now.start
end

---What runs in a breath is not the game's time: no callback hears of it, and no frame is counted.
---@return boolean
function breath.under_way()
  return now ~= nil
end

---Call each time that Lua runs while a breath is under way.
---@return boolean over
---@return boolean? touched the person has changed the machine, and it stays so
function breath.go_on()
  now.wait = math.max(now.wait - 1, 0)
  if now.wait > 0 then return false end
  if not now.load then
    local state = now.lungs.save()
    if not state then return false end
    if now.start then judge(state) else now.start = state end
  end
  if now.load and now.lungs.load(now.load) == nil then return false end
  local touched = now.load ~= now.start
  if not now.last then
    now.load = nil
    set_off()
    return false
  end
  now = nil
  if touched then
    bridge.touched()
    output.notice(("the person changed the held game in %s's window"):format(host.adapter.name))
  end
  return true, touched
end

---@param lungs Lungs
function breath.begin(lungs)
  now = { lungs = lungs, wait = 0, runs = {} }
end

---@return string? start the state that it began with
function breath.give_up()
  local start = now and now.start
  now = nil
  return start
end

return breath
