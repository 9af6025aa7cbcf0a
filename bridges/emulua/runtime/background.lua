-- Work that goes on between calls: spawned tasks, and the finalizers of snippets' objects.

local import = ...
local limits = import("base.limits")
local text = import("base.text")
local callbacks = import("runtime.callbacks")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local render = import("values.render")

local background = {}

local RESULT_BYTES = 400

---@type table<Callback, Task>
local running = setmetatable({}, { __mode = "k" })
---@type {object: table, origin: Origin}[]
local unreachable = {}

---@param callback Callback
---@return function detach
local function attach(callback)
  local task = { origin = callback.origin, seconds = limits.spawn_seconds }
  running[callback] = task
  return function() tasks.stop(task, "it was cleared") end
end

---@param fn function
---@param label? string
---@return integer id
function background.spawn(fn, label)
  return callbacks.add("spawn", fn, label, { attach = attach }).id
end

---@param fn function
---@return string
local function run_and_render(fn)
  local shown = render.values(table.pack(fn()), ", ", RESULT_BYTES)
  if #shown <= RESULT_BYTES then return shown end
  return text.head(shown, RESULT_BYTES) .. "... [cut; keep a long result in a global]"
end

---@param callback Callback
---@param task Task
local function step(callback, task)
  if not task.thread then
    tasks.run(task, run_and_render, callback.fn)
  elseif task.ready() then
    tasks.resume(task)
  end
  if not task.done or not callbacks.remove(callback.id) then return end
  if task.results and not task.stop then
    local shown = task.results[1]
    output.notice(('spawn "%s" finished%s'):format(text.line(task.origin.label, 60),
      shown ~= "" and ": " .. shown or ""))
  else
    callbacks.report(task, "spawn", task.stop and "was stopped" or "failed")
  end
end

---Lua runs finalizers with hooks off, where nothing could stop them. So a stand-in is finalized
---instead, and the object's own `__gc` runs later, as a task.
local Finalizer = { __gc = function(stand_in) unreachable[#unreachable + 1] = stand_in end }
local stand_ins = setmetatable({}, { __mode = "k" })

---@param object table
function background.finalize_later(object)
  stand_ins[object] = stand_ins[object] or setmetatable({ object = object, origin = tasks.current.origin }, Finalizer)
end

local function run_finalizers()
  local batch = unreachable
  unreachable = {}
  for _, stand_in in ipairs(batch) do
    local meta = debug.getmetatable(stand_in.object)
    local finalizer = meta and rawget(meta, "__gc")
    if finalizer then
      local task = tasks.run({ origin = stand_in.origin, name = "finalizer", seconds = limits.callback_seconds },
        finalizer, stand_in.object)
      if task.stop or task.failure then callbacks.report(task, "__gc from", "failed") end
      if task.stop then break end -- The rest would freeze the game as long, each.
    end
  end
end

---Give each spawned task its turn.
---@return boolean wants_instruction one of them waits for the next instruction
---@return boolean? drives one of them is playing the game
function background.step()
  if unreachable[1] then run_finalizers() end
  local list, wants_instruction, drives = callbacks.of("spawn"), false, false
  for index = 1, #list do
    local callback = list[index]
    local task = running[callback]
    if not callback.removed then step(callback, task) end
    wants_instruction = wants_instruction or task.needs == "instruction"
    drives = drives or task.drives and not task.done
  end
  return wants_instruction, drives
end

return background
