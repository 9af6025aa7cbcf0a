-- Runs users' code as coroutines that can be suspended across frames and stopped from outside.
--
-- Invariants:
-- * Users' code runs only inside `tasks.resume`, on a thread that has the count hook.
-- * Once `task.stop` is set, the hook raises at every instruction of users' code, so `pcall`
--   gains nothing. In the bridge's own code it raises only where `interrupts.allow` lets it, and
--   nowhere during `tasks.atomic`.
-- * A task's cleanups run exactly once, however it ends.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local limits = import("base.limits")
local workspace = import("runtime.workspace")

local create, resume, yield = coroutine.create, coroutine.resume, coroutine.yield
local sethook, getinfo, clock = debug.sethook, debug.getinfo, os.clock

---Whose code a task runs. Callbacks and spawned work inherit it.
---@class Origin
---@field call table the request that it stems from
---@field part? table which `mcp.run` within that request
---@field label string
---@field unsafe? boolean

---@class Task
---@field origin Origin
---@field thread thread
---@field name? string what it is, if it may not wait
---@field seconds? number how long it may run without waiting
---@field check? fun(): string? asked now and then for a reason to stop
---@field is_call? boolean a client waits for its end
---@field ready? fun(): boolean what it waits for
---@field needs? "frames"|"instruction"|"turn" what the game must do for that
---@field wakes_at? integer the frame at which its wait ends, if that is all that it waits for
---@field cut_short? fun(): boolean? ends any wait with an error
---@field chore? Chore
---@field stop? string why it must end
---@field done? boolean
---@field results? table what it returned, packed
---@field failure? Failure
---@field drives? boolean it has pressed a button or loaded a state, so it is playing the game
---@field atomic? boolean it must not be interrupted just now
---@field unstoppable? boolean it is in bounded work that a time limit or a cancel must let end
---@field cleanups? table[]
---@field started? number
---@field checked? number
---@field memory? number

---Work that a task does in the middle of its waits. It may ask for a service, but must not move the game.
---@class Chore
---@field is_due fun(): boolean
---@field run function

---@class Failure
---@field value any what was raised
---@field stack table[] the levels of users' code, innermost first

local tasks = {
  ---@type Task?
  current = nil,
  ---The first value of each yield that is meant for the bridge.
  SIGNAL = {},
  ---How the name of every chunk of users' code begins.
  SNIPPET = "snippet",
}

local SIGNAL, CUT_SHORT = tasks.SIGNAL, {}
local HOOK_EVERY, CHECK_SECONDS, MOST_LEVELS = 1000, 0.01, 80
local MEMORY_KIB, GROWTH_KIB = limits.lua_memory / 1024, 16 * 1024
local string_meta, file_meta = debug.getmetatable(""), debug.getmetatable(io.stdout)
local hosts_string_methods, hosts_file_methods = string_meta.__index, file_meta.__index
---@type table<thread, true>
local threads = setmetatable({}, { __mode = "k" })

---@param task Task
---@return string? reason
local function overrun(task)
  local used = collectgarbage("count")
  -- Only growth stops a task, so that a later call can still free what an earlier one left.
  if used > MEMORY_KIB and used > task.memory + GROWTH_KIB then
    collectgarbage()
    if collectgarbage("count") > MEMORY_KIB * 0.75 then
      return ("Lua memory reached its limit of %d MiB; set large globals to nil"):format(MEMORY_KIB // 1024)
    end
  end
  local now = clock()
  task.started = task.started or now
  if task.seconds and now - task.started > task.seconds then
    return ("it ran for over %g s without giving the game a turn"):format(task.seconds)
  end
  if task.check and now - (task.checked or task.started) > CHECK_SECONDS then
    task.checked = now
    return task.check()
  end
end

local function hook()
  local task = tasks.current
  if not task then return end
  task.stop = task.stop or overrun(task)
  sethook(hook, "", task.stop and 1 or HOOK_EVERY)
  if task.stop and not task.atomic and interrupts.allowed(getinfo(2, "S").source) then error(task.stop, 0) end
end

---Look at the limits now, from work that runs without the hook.
function tasks.check_now()
  local task = tasks.current
  task.stop = task.stop or overrun(task)
  if task.stop then error(task.stop, 0) end
end

---Have the hook look at the limits at the next instruction.
function tasks.check_soon()
  if debug.gethook() == hook then sethook(hook, "", 1) end
end

-- `s = s .. s` fills all memory between two turns of the hook, but each step also ends a
-- collection cycle, and this finalizer runs at the end of each.
local Sentinel = {}
function Sentinel.__gc(sentinel)
  tasks.check_soon()
  if sentinel.owner.running then setmetatable({ owner = sentinel.owner }, Sentinel) end
end

---@param owner {running: boolean}
function tasks.start(owner)
  setmetatable({ owner = owner }, Sentinel)
end

---A coroutine under the limits. Hooks are not inherited, so every thread of users' code is made here.
---@param body function
---@return thread
function tasks.thread(body)
  local thread = create(body)
  threads[thread] = true
  sethook(thread, hook, "", HOOK_EVERY)
  return thread
end

---Give `pcall`'s results back as a plain call would have.
---@param ok boolean
---@return any ...
function tasks.unwrap(ok, ...)
  if ok then return ... end
  error((...), 0)
end
local unwrap = tasks.unwrap

---@return any ...
local function rehook(...)
  sethook(hook, "", 1)
  return unwrap(...)
end

---Run bounded work of the bridge's own at full speed; any hook makes Lua over twice as slow.
---@param fn function
---@return any ...
function tasks.unhooked(fn, ...)
  if debug.gethook() ~= hook then return fn(...) end
  sethook()
  return rehook(pcall(fn, ...))
end

---@param task Task
---@return any ...
local function end_atomic(task, ...)
  task.atomic = nil
  return unwrap(...)
end

---Run `fn`, which must not wait, to its end: no limit or cancel can fall between its parts.
---@param fn function
---@return any ...
function tasks.atomic(fn, ...)
  local task = tasks.current
  if not task or task.atomic then return fn(...) end
  task.atomic = true
  return end_atomic(task, pcall(tasks.unhooked, fn, ...))
end

---@param thread thread
---@return table[]
local function users_stack(thread)
  local stack = {}
  for level = 0, MOST_LEVELS do
    local info = getinfo(thread, level, "Sln")
    if not info then break end
    if info.source:sub(1, #tasks.SNIPPET) == tasks.SNIPPET then stack[#stack + 1] = info end
  end
  return stack
end

---@param value any
---@return Failure
local function capture(value)
  return { value = value, stack = users_stack(coroutine.running()) }
end

---Lua runs no message handler when memory runs out, and replaces the value if the handler fails.
---@param raised any
---@return Failure
local function as_failure(raised)
  return type(raised) == "table" and raised or { value = raised, stack = {} }
end

---@param task Task
---@param ok boolean
local function record(task, ok, ...)
  if ok then task.results = table.pack(...) else task.failure = as_failure((...)) end
end

---@param task Task
---@param fn function
local function body(task, fn, ...)
  record(task, xpcall(fn, capture, ...))
end

local Cleanup = {}
function Cleanup:__close()
  local fn = self.fn
  self.fn = nil
  if fn then fn() end
end

---Have `fn` run when the result is closed (`<close>`), or at the latest when the task ends.
---@param fn function
---@return table
function tasks.defer(fn)
  local task, cleanup = tasks.current, setmetatable({ fn = fn }, Cleanup)
  local cleanups = task.cleanups or {}
  while cleanups[1] and not cleanups[#cleanups].fn do cleanups[#cleanups] = nil end
  cleanups[#cleanups + 1], task.cleanups = cleanup, cleanups
  return cleanup
end

---@param task Task
local function finish(task)
  task.done, task.ready, task.needs = true, nil, nil
  for index = task.cleanups and #task.cleanups or 0, 1, -1 do Cleanup.__close(task.cleanups[index]) end
end

---@param task Task
---@param ok boolean
---@param signal any
---@param fn? function API access that the task wants done on this thread
local function drive(task, ok, signal, fn, ...)
  if not ok then
    task.failure = { value = signal, stack = {} }
  elseif signal == SIGNAL then
    if not fn then return end
    return drive(task, resume(task.thread, host.adapter.invoke(fn, ...)))
  end
  finish(task)
end

---@param task Task
---@return Task? outer
local function enter(task)
  local outer = tasks.current
  if not outer then hosts_string_methods = string_meta.__index end
  tasks.current, string_meta.__index, file_meta.__index = task, workspace.string_methods, workspace.file_methods
  return outer
end

---@param outer Task?
local function leave(outer)
  tasks.current = outer
  if not outer then string_meta.__index, file_meta.__index = hosts_string_methods, hosts_file_methods end
end

---Run a task until it waits or ends.
---@param task Task
function tasks.resume(task, ...)
  local outer = enter(task)
  task.ready, task.needs, task.started = nil, nil, nil
  drive(task, resume(task.thread, ...))
  leave(outer)
end

---Start `fn` as a task, and run it until it first waits or ends.
---@param task table the fields of a Task that its maker sets
---@param fn function
---@return Task
function tasks.run(task, fn, ...)
  task.thread, task.memory = tasks.thread(body), collectgarbage("count")
  tasks.resume(task, task, fn, ...)
  return task
end

---End a task. One that is running now ends at its next instruction.
---@param task Task
---@param reason string
function tasks.stop(task, reason)
  if task.done then return end
  task.stop = task.stop or reason
  if not task.thread then return finish(task) end
  sethook(task.thread, hook, "", 1)
  if coroutine.status(task.thread) ~= "suspended" or not task.ready then return end
  task.failure = { value = task.stop, stack = users_stack(task.thread) }
  local outer = enter(task)
  coroutine.close(task.thread)
  leave(outer)
  finish(task)
end

---@param what string
local function require_yield(what)
  if not coroutine.isyieldable() then
    error(what .. " inside a sort comparator, a gsub function, a `tostring` call or the like, where Lua"
      .. " cannot yield: do it first, in a plain loop, and keep the results in a table", 0)
  end
end

---@param task Task
---@param chore Chore
local function do_chore(task, chore)
  local cut_short = task.cut_short
  task.chore, task.cut_short = nil, nil
  local ok, problem = pcall(chore.run)
  task.chore, task.cut_short = chore, cut_short
  if not ok then error(problem, 0) end
end

---Suspend the running task until `ready()`.
---@param ready fun(): boolean
---@param needs? "frames"|"instruction"|"turn"
---@param wakes_at? integer
function tasks.await(ready, needs, wakes_at)
  local task = tasks.current
  if task.stop then error(task.stop, 0) end
  if task.name then
    error(("a %s cannot wait; start mcp.spawn(function() ... end) from it instead"):format(task.name), 0)
  end
  require_yield("a snippet cannot wait")
  local cut_short, chore = task.cut_short, task.chore
  local over = cut_short and function() return cut_short() or ready() end or ready
  while not (cut_short and cut_short()) do
    task.ready, task.needs = chore and function() return over() or chore.is_due() end or over, needs
    task.wakes_at = wakes_at
    yield(SIGNAL)
    if chore and chore.is_due() then do_chore(task, chore) end
    if not chore or over() then break end
  end
  if cut_short and cut_short() then error(CUT_SHORT) end
end

---Run `action`, but abandon it in whichever wait it is when `condition()` comes true.
---@param condition fun(): boolean?
---@param action function
function tasks.run_until(condition, action)
  local task = tasks.current
  local outer = task.cut_short
  task.cut_short = condition
  local ok, raised = pcall(action)
  task.cut_short = outer
  if not ok and raised ~= CUT_SHORT then error(raised, 0) end
end

---Call into the emulator, on the thread and with the protection that it needs.
---@param fn function
---@return any ...
function tasks.on_host(fn, ...)
  local adapter = host.adapter
  if not adapter.invoke then return fn(...) end
  if threads[coroutine.running()] and (adapter.main_thread_only or coroutine.isyieldable()) then
    require_yield("this emulator's API cannot be used")
    return unwrap(yield(SIGNAL, fn, ...))
  end
  return unwrap(adapter.invoke(fn, ...))
end

return tasks
