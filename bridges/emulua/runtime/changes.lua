-- Where every change to the game is announced, for the history to record.
--
-- Invariants:
-- * `changes.before` precedes each change, and outside `tasks.atomic` where that can be: it may have to wait.
-- * A change and its event are one step. No limit or cancel can fall between them.

local import = ...
local tasks = import("runtime.tasks")

---One change. It has one of the fields from `act` to `returns`.
---@class Event
---@field frame? integer this and the next three are its `Moment`
---@field pin? Pin
---@field callback? Callback
---@field nth? integer
---@field act? function does it again
---@field patches? Patch|false the newest one that is in place now
---@field added? Callback
---@field removed? Callback
---@field pad? Pad what the game was given from here on
---@field stood? true nothing, but the game stood at this stop
---@field returns? number what a callback told the emulator
---@field pieces? Piece[] the memory that it wrote
---@field bytes? integer what it keeps alive, if that may be much
---@field call? integer the number of the call that made it, or whose callback did
---@field label? string

local changes = {
  ---Changes are being recorded.
  recording = false,
  ---The callback that is running in the middle of a frame; true for other code of the users' that does.
  ---@type Callback|true|nil
  firing = nil,
}

-- history/recorder.lua replaces these five.

---@param _edits? boolean the change is to the machine or the ROM
function changes.before(_edits) end

---Call after `changes.before`, with the memory that is about to be written, or with nothing before a load.
---@param _region? Region
---@param _offset? integer
---@param _length? integer
function changes.replacing(_region, _offset, _length) end

---@param _event Event what has just been changed
function changes.note(_event) end

---The machine has been replaced, or moved in a way that cannot be done again.
---@param _cause "load"|"reset"|"person"
---@param _state? State it is now exactly this
function changes.jumped(_cause, _state) end

---Call before the native API sets buttons.
---@return function? done to call afterwards
function changes.buttons() end

---@param act function
---@param event Event
---@return any ...
local function do_and_note(act, event)
  local results = table.pack(act())
  event.act = act
  changes.note(event)
  return table.unpack(results, 1, results.n)
end

---Change the machine, in a way that gives the same each time.
---@param act function
---@param pieces? Piece[]
---@param bytes? integer
---@return any ...
function changes.edit(act, pieces, bytes)
  if not changes.recording then return act() end
  return tasks.atomic(do_and_note, act, { pieces = pieces, bytes = bytes })
end

---Arguments as they are now, for an act: the snippet may change its tables later.
---@return table packed
function changes.arguments(...)
  local arguments = table.pack(...)
  for at = 1, changes.recording and arguments.n or 0 do
    local value = arguments[at]
    if type(value) == "table" and getmetatable(value) == nil then
      arguments[at], arguments.bytes = {}, arguments.bytes or 0
      for key, field in next, value do arguments[at][key], arguments.bytes = field, arguments.bytes + 32 end
    elseif type(value) == "string" then
      arguments.bytes = (arguments.bytes or 0) + #value
    end
  end
  return arguments
end

return changes
