-- Work that goes on between calls: spawned tasks, and the finalizers of snippets' objects.

local import = ...
local clock = import("base.clock")
local limits = import("base.limits")
local text = import("base.text")
local presence = import("link.presence")
local callbacks = import("runtime.callbacks")
local hold = import("runtime.hold")
local output = import("runtime.output")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local render = import("values.render")

local background = {}

local RESULT_BYTES = 400

---@type table<Callback, Task>
local running = setmetatable({}, { __mode = "k" })
---@type {object: table, origin: Origin}[]
local unreachable = {}
local leases_read_at = 0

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

---Lua runs finalizers with hooks off, where nothing could stop them. So a token is finalized
---instead, and the object's own `__gc` runs later, as a task.
local Finalizer = { __gc = function(token) unreachable[#unreachable + 1] = token end }
local tokens = setmetatable({}, { __mode = "k" })

---@param object table
function background.finalize_later(object)
  tokens[object] = tokens[object] or setmetatable({ object = object, origin = tasks.current.origin }, Finalizer)
end

local function run_finalizers()
  local batch = unreachable
  unreachable = {}
  for _, token in ipairs(batch) do
    local meta = debug.getmetatable(token.object)
    local finalizer = meta and rawget(meta, "__gc")
    if finalizer then
      local task = tasks.run({ origin = token.origin, name = "finalizer", seconds = limits.callback_seconds },
        finalizer, token.object)
      if task.stop or task.failure then callbacks.report(task, "__gc from", "failed") end
      if task.stop then break end -- The rest would freeze the game as long, each.
    end
  end
end

---A lease runs out only while it is watched, and spawned work should know before it asks.
---@param list Callback[]
local function watch_leases(list)
  leases_read_at = clock.seconds()
  local seen = {}
  for _, callback in ipairs(list) do
    local client = callback.origin.call.client
    seen[client] = seen[client] or presence.client_state(client)
  end
end

---Give each spawned task its turn.
---@return boolean wants_instruction one of them waits for the next instruction
---@return boolean? drives one of them is playing the game
---@return boolean stands a held game must wait for a service's answer, or it would not replay exactly
function background.step()
  if unreachable[1] then run_finalizers() end
  local list, wants_instruction, drives, stands = callbacks.of("spawn"), false, false, false
  if list[1] and clock.seconds() ~= leases_read_at then watch_leases(list) end
  for index = 1, #list do
    local callback = list[index]
    local task = running[callback]
    if not callback.removed then step(callback, task) end
    wants_instruction = wants_instruction or task.needs == "instruction"
    drives = drives or task.drives and not task.done
    stands = stands or hold.held and services.is_asking(task)
  end
  return wants_instruction and not stands, drives, stands
end

return background
