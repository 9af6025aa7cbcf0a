-- `mcp`: an action as a GIF. Its pictures go to the client in small batches, and each comes back encoded.

local import = ...
local files = import("base.files")
local host = import("base.host")
local limits = import("base.limits")
local capabilities = import("machine.capabilities")
local machine = import("machine.state")
local actions = import("mcp.code.actions")
local output = import("runtime.output")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local sandbox = import("sandbox.policy")
local check = import("values.check")
local msgpack = import("values.msgpack")

---@class Recording
---@field path string of the file so far
---@field rate number frames a second
---@field start integer the frame before its first
---@field seen integer frames, up to its latest picture
---@field batch {picture: string, from: integer}[] the last is still showing
---@field first? string
---@field previous? string the last picture in the file
---@field samples string[] evenly spread
---@field stride integer frames between two of those
local Recording = {}
Recording.__index = Recording

-- Viewers slow down a GIF whose frames are shorter than two hundredths of a second.
local EVERY, BATCH, SHOWN = 2, 16, 4
-- A frame's time has 16 bits.
local LONGEST_FRAMES = 30000

---@param ends boolean
function Recording:flush(ends)
  local batch, frames = self.batch, {}
  ---Rounding each moment, and not each length, keeps the speed right.
  ---@param frame integer
  local function hundredths(frame) return math.floor(frame * 100 / self.rate + 0.5) end
  for index = 1, ends and #batch or #batch - 1 do
    local till = batch[index + 1] and batch[index + 1].from or timeline.frames - self.start
    local length = math.max(hundredths(till) - hundredths(batch[index].from), 2)
    frames[index] = { msgpack.bytes(batch[index].picture), length }
  end
  local data = services.ask("gif", { frames = frames, ends = ends, first = msgpack.bytes(self.first),
    previous = msgpack.bytes(self.previous) })
  local written, problem = files.write(self.path, data, self.first and "ab" or "wb")
  if not written then error(("the GIF could not be saved: %s"):format(files.cause(problem or "")), 0) end
  self.first, self.previous, self.batch = self.first or batch[1].picture, batch[#frames].picture, { batch[#batch] }
end

function Recording:take_picture()
  local picture, last = machine.picture() or error("this emulator draws no picture", 0), self.batch[#self.batch]
  self.seen = timeline.frames - self.start
  local from = last and self.seen - 1 or 0
  if not last or picture ~= last.picture or from - last.from >= LONGEST_FRAMES then
    table.insert(self.batch, { picture = picture, from = from })
  end
  if from >= #self.samples * self.stride then table.insert(self.samples, picture) end
  if #self.samples > 4 * SHOWN then
    for index = 1, #self.samples do self.samples[index] = self.samples[2 * index - 1] end
    self.stride = self.stride * 2
  end
  if #self.batch > BATCH then self:flush(false) end
end

---Show the start, the end and some between, each once.
function Recording:show()
  local samples, shown = self.samples, {}
  samples[#samples + 1] = self.batch[#self.batch].picture
  for index = 0, math.min(SHOWN, limits.pictures - #output.pictures) - 1 do
    local picture = samples[1 + index * (#samples - 1) // (SHOWN - 1)]
    if not shown[picture] then output.picture(picture) end
    shown[picture] = true
  end
end

---@param name string
---@param action integer|function
---@return string path
return function(name, action)
  capabilities.require("pictures")
  capabilities.require("frames")
  if not check.type(name, "the file's name", "string"):lower():find("%.gif$") then
    error(('mcp.record makes a GIF, so the name must end in ".gif", unlike %s'):format(check.show(name)), 0)
  end
  local play, path, task, game = actions.of(action), sandbox.path(name, "write"), tasks.current, host.game()
  if task.chore then error("one recording is under way already", 0) end
  local self = setmetatable({ path = path .. ".new", rate = game.rate or game.console.rate or 60, seen = 1 - EVERY,
    start = timeline.frames, batch = {}, samples = {}, stride = EVERY }, Recording)
  local _ <close> = tasks.defer(function()
    task.chore = nil
    os.remove(self.path)
  end)
  task.chore = { run = function() self:take_picture() end,
    is_due = function() return timeline.frames - self.start >= self.seen + EVERY and not timeline.at_instruction end }
  play()
  task.chore = nil
  if not self.batch[1] then error("the action let no frame pass, so there is nothing to record", 0) end
  if self.seen < timeline.frames - self.start and not timeline.at_instruction then self:take_picture() end
  self:flush(true)
  local moved, problem = files.move_over(self.path, path)
  if not moved then error(("%s could not be saved: %s"):format(check.show(name), files.cause(problem or "")), 0) end
  self:show()
  return sandbox.shown_path(name)
end
