-- The `coroutine` library as snippets see it. Their coroutines run under the limits, and waits and
-- API access inside them pass through to the bridge unseen.

local import = ...
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

local SIGNAL = tasks.SIGNAL

---Snippets' own coroutines; "busy" while one is suspended on the bridge's behalf.
---@type table<thread, "free"|"busy">
local own = setmetatable({}, { __mode = "k" })

local library = { running = coroutine.running, isyieldable = coroutine.isyieldable }

---@param fn function
---@return thread
function library.create(fn)
  if type(fn) ~= "function" then error("bad argument #1 to 'create' (function expected)", 2) end
  -- A thread that dies of the hook's error keeps its hook off, so `pcall` closes its variables first.
  local thread = tasks.thread(function(...) return tasks.unwrap(pcall(fn, ...)) end)
  own[thread] = "free"
  return thread
end

---@param thread thread
---@param ok boolean
---@return any ...
local function relay(thread, ok, ...)
  if ok and ... == SIGNAL then
    own[thread] = "busy"
    if coroutine.isyieldable() then return relay(thread, coroutine.resume(thread, coroutine.yield(...))) end
    tasks.current.stop = "a coroutine waited or used the API while it was resumed from where Lua cannot yield"
      .. " (a sort comparator, a gsub function): resume it from a plain loop"
  else
    own[thread] = "free"
  end
  if tasks.current.stop then
    tasks.check_soon()
    error(tasks.current.stop, 0)
  end
  return ok, ...
end

---@param thread thread
---@return boolean ok
---@return any ...
function library.resume(thread, ...)
  if type(thread) ~= "thread" then error("bad argument #1 to 'resume' (coroutine expected)", 2) end
  if own[thread] ~= "free" then return false, "cannot resume non-suspended coroutine" end
  return relay(thread, coroutine.resume(thread, ...))
end

---@param fn function
---@return function
function library.wrap(fn)
  local thread = library.create(fn)
  return function(...) return tasks.unwrap(library.resume(thread, ...)) end
end

---At a snippet's top level this waits one frame, as it does in a script's body.
---@return any ...
function library.yield(...)
  if own[coroutine.running()] then return coroutine.yield(...) end
  timeline.wait(1)
end

---@param thread thread
---@return string
function library.status(thread)
  local status = coroutine.status(thread)
  return status == "suspended" and own[thread] ~= "free" and "normal" or status
end

---@param thread thread
---@return boolean ok
---@return any problem
function library.close(thread)
  if own[thread] ~= "free" then error("cannot close a running coroutine", 2) end
  return coroutine.close(thread)
end

return library
