-- Lets Mesen's window act during a hold.
--
-- To pause, stop a script or quit, the window spins until the emulation thread reaches its next instruction.
-- So a breath lets a few instructions run, and then puts the state back. Whatever the person did meanwhile must
-- stay, and shows as a difference from running the same instructions once more.

local import = ...
local bridge = import("bridge")
local control = import("control")
local output = import("output")

local breath = {}

-- A pause takes two; the rest are for whatever follows it.
local INSTRUCTIONS = 6
local MOST_SLEEPING_FRAMES = 2

---@type thread?
local breathing
local frames_asleep = 0

---Go on with a breath. It yields until the next instruction, or is told false if the CPU has gone to sleep.
---@param save fun(): string?
---@param load fun(state: string): boolean?
---@param at_instruction boolean
local function breathe(save, load, at_instruction)
  ---Mesen's leave to use states can lapse until the next instruction.
  local function persist(action, ...)
    local result = action(...)
    if result == nil and coroutine.yield() then return persist(action, ...) end
    return result
  end
  local function run()
    for _ = 1, INSTRUCTIONS do
      if not coroutine.yield() then return nil end
    end
    return persist(save)
  end
  if not at_instruction then
    control.stretch = nil -- There is no way back to the end of the frame, so a replay needs a new checkpoint.
    if not coroutine.yield() then return end
  end
  local start = persist(save)
  local first = start and run()
  if not (first and persist(load, start)) then return end
  local touched = run() ~= first
  persist(load, touched and first or start)
  if not touched then return end
  bridge.touched()
  output.notice("the person changed the held game in Mesen's window")
end

---@param ... any
---@return boolean over
local function go_on(...)
  local thread = breathing
  local ok, problem = coroutine.resume(thread, ...)
  if coroutine.status(thread) ~= "dead" then return false end
  breathing = nil
  return ok or error(problem, 0)
end

---@param save fun(): string?
---@param load fun(state: string): boolean?
---@param at_instruction boolean
---@return boolean over it could not be taken
function breath.begin(save, load, at_instruction)
  breathing, frames_asleep = coroutine.create(breathe), 0
  return go_on(save, load, at_instruction)
end

---What runs in a breath is not the game's time: no callback hears of it, and no frame is counted.
---@return boolean
function breath.under_way()
  return breathing ~= nil
end

---@return boolean over
function breath.on_instruction()
  frames_asleep = 0
  return go_on(true)
end

---@return boolean over
function breath.on_frame()
  frames_asleep = frames_asleep + 1
  while breathing and frames_asleep >= MOST_SLEEPING_FRAMES do go_on(false) end
  return not breathing
end

return breath
