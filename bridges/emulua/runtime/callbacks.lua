-- The list of everything that snippets leave running: native callbacks, frame callbacks, spawned
-- work. The bridge's own hooks are never in it.

local import = ...
local host = import("base.host")
local limits = import("base.limits")
local text = import("base.text")
local audit = import("link.audit")
local changes = import("runtime.changes")
local errors = import("runtime.errors")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

---@class Callback
---@field id integer
---@field event string
---@field fn? function
---@field origin Origin
---@field named boolean its label was given, not taken from the call's description
---@field failures integer in a row
---@field removed? boolean
---@field frozen? Frozen what it keeps at a value
---@field attach? fun(callback: Callback): function sets it up in the emulator, and gives `detach`
---@field detach? function undoes it in the emulator
---@field between_frames? boolean the emulator calls it only while the game stands
---@field fired_in? integer the last frame in the middle of which it ran
---@field nth? integer how often it did
---@field ghost? fun(): number? runs in place of `fn`, and of all that goes with that

local callbacks = {
  count = 0,
  last_id = 0,
  ---Raises if snippets must not be given the game.
  before_add = function() end,
}

local NONE = {}
---Each list is replaced on removal, never changed, so that a dispatch in progress is undisturbed.
---@type table<string, Callback[]>
local by_event = {}
---@type table<integer, Callback>
local by_id = {}

---@param event string
---@return Callback[]
function callbacks.of(event)
  return by_event[event] or NONE
end

---@param callback Callback
local function enlist(callback)
  callback.detach = callback.attach and callback.attach(callback)
  local list = by_event[callback.event] or {}
  list[#list + 1], by_event[callback.event] = callback, list
  -- One that an undo brings back has its old place again.
  if list[2] and list[#list - 1].id > callback.id then table.sort(list, function(a, b) return a.id < b.id end) end
  callback.removed, by_id[callback.id], callbacks.count = nil, callback, callbacks.count + 1
end

---@param wanted fun(callback: Callback): boolean?
---@return integer removed
function callbacks.remove_where(wanted)
  return tasks.atomic(function()
    local removed, left = {}, {}
    for event, list in pairs(by_event) do
      left[event] = {}
      for _, callback in ipairs(list) do table.insert(wanted(callback) and removed or left[event], callback) end
    end
    if not removed[1] then return 0 end
    changes.before()
    for event, kept in pairs(left) do by_event[event] = kept[1] and kept or nil end
    for _, callback in ipairs(removed) do
      callback.removed, by_id[callback.id], callbacks.count = true, nil, callbacks.count - 1
      changes.note({ removed = callback })
    end
    for _, callback in ipairs(removed) do
      if callback.detach then callback.detach() end
    end
    return #removed
  end)
end

---Unknown and already removed ids are ignored, as scripts expect.
---@param id any
---@return boolean removed
function callbacks.remove(id)
  return by_id[id] ~= nil and callbacks.remove_where(function(callback) return callback.id == id end) > 0
end

---@param label? string all when left out
---@return integer removed
function callbacks.clear(label)
  return callbacks.remove_where(function(callback) return label == nil or callback.origin.label == label end)
end

---@param event string
---@param fn function
---@param label? string
---@param fields? table `attach`, `frozen` or `between_frames`
---@return Callback
function callbacks.add(event, fn, label, fields)
  if type(fn) ~= "function" then error(("a callback must be a function, not %s"):format(type(fn)), 0) end
  if label ~= nil and type(label) ~= "string" then
    error(("a callback's label must be a string, not %s"):format(type(label)), 0)
  end
  callbacks.before_add()
  local parent, callback = tasks.current.origin, fields or {}
  callback.event, callback.fn, callback.named, callback.failures = event, fn, label ~= nil, 0
  callback.origin = { call = parent.call, part = parent.part, label = label or parent.label, unsafe = parent.unsafe }
  tasks.atomic(function()
    changes.before()
    if label then
      callbacks.remove_where(function(old)
        return old.named and old.event == event and old.origin.label == label
          and (old.origin.call ~= parent.call or old.origin.part ~= parent.part)
      end)
    end
    if callbacks.count >= limits.callbacks then
      error(("there are already %d callbacks; remove some with clear_callbacks"):format(limits.callbacks), 0)
    end
    repeat callbacks.last_id = callbacks.last_id + 1 until not by_id[callbacks.last_id] -- A replay sets it back.
    callback.id = callbacks.last_id
    enlist(callback)
    changes.note({ added = callback })
  end)
  return callback
end

---Have the emulator call `ghost` whenever it would call a callback, which is set aside.
---@param callback Callback
---@param fired? integer how often that has run in this frame
---@param ghost fun(): number?
---@return Callback
function callbacks.add_ghost(callback, fired, ghost)
  local double = { id = callback.id, event = callback.event, origin = callback.origin, attach = callback.attach,
    ghost = ghost, fired_in = timeline.frames, nth = fired or 0 }
  enlist(double)
  return double
end

---@return Callback[] in no order
function callbacks.all()
  local list = {}
  for _, callback in pairs(by_id) do list[#list + 1] = callback end
  return list
end

---Have just these. Spawned work cannot go on from where it was ended, so it starts again.
---@param wanted table<Callback, integer> how often each has run in the middle of this frame
function callbacks.become(wanted)
  callbacks.remove_where(function(callback) return not wanted[callback] end)
  for callback, fired in pairs(wanted) do
    callback.fired_in, callback.nth = timeline.frames, fired
    if callback.removed and not by_id[callback.id] then
      callback.failures = 0
      enlist(callback)
    end
  end
end

---Suspend every callback, and begin with none.
---@return function bring_back
function callbacks.set_aside()
  local events, ids, count, last_id = by_event, by_id, callbacks.count, callbacks.last_id
  by_event, by_id, callbacks.count = {}, {}, 0
  return function() by_event, by_id, callbacks.count, callbacks.last_id = events, ids, count, last_id end
end

---Count a failure of background code, and tell the next reply and the log about it.
---@param task Task
---@param what string
---@param consequence string
function callbacks.report(task, what, consequence)
  local message, traceback = errors.describe(task)
  local subject = ('%s "%s" %s'):format(what, text.line(task.origin.label, 60), consequence)
  output.errors = output.errors + 1
  output.notice(("%s: %s"):format(subject, message))
  audit.failure(subject, message, traceback)
end

---@param callback Callback
---@return any ... what it returned
local function run(callback, ...)
  local task = tasks.run({ origin = callback.origin, name = "callback", seconds = limits.callback_seconds },
    callback.fn, ...)
  if task.results and not task.stop then
    callback.failures = 0
    return table.unpack(task.results, 1, task.results.n)
  end
  callback.failures = callback.failures + 1
  local off = task.stop or callback.failures >= limits.failures_in_a_row
  if off then callbacks.remove(callback.id) end
  callbacks.report(task, "callback", off and "was switched off" or "failed")
end

---@param callback Callback
---@param outer Callback|true|nil
---@return any ...
local function end_firing(callback, outer, ...)
  local last = callback.attach and select("#", ...) > 0 and select(-1, ...)
  if math.type(last) then changes.note({ returns = last }) end -- It may replace the value of an access.
  changes.firing = outer
  return ...
end

---Run one callback under the limits. It never raises.
---@param callback Callback
---@return any ... what it returned
function callbacks.fire(callback, ...)
  if by_id[callback.id] ~= callback then return end
  if tasks.current or callback.between_frames or callback.event == host.frame_event() then
    if callback.ghost then return end
    return run(callback, ...)
  end
  callback.nth, callback.fired_in = (callback.fired_in == timeline.frames and callback.nth or 0) + 1, timeline.frames
  if callback.ghost then return callback.ghost() end
  local outer = changes.firing
  changes.firing = callback
  return end_firing(callback, outer, run(callback, ...))
end

---Run an event's callbacks in order. Those added meanwhile wait for the next time.
---@param event string
function callbacks.dispatch(event, ...)
  local list = by_event[event]
  for index = 1, list and #list or 0 do callbacks.fire(list[index], ...) end
end

---@return {id: integer, event: string, label: string}[]
function callbacks.list()
  local list = {}
  for id, callback in pairs(by_id) do
    list[#list + 1] = { id = id, event = callback.event, label = callback.origin.label }
  end
  table.sort(list, function(a, b) return a.id < b.id end)
  return list
end

return callbacks
