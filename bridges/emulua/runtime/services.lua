-- Has the client do what Python has the libraries for. emulua/services answers.
--
-- A client listens only to its newest request, also after the reply. So every question goes out under that
-- request's tag, and those still open go out again when a newer one comes.

local import = ...
local limits = import("base.limits")
local presence = import("link.presence")
local tasks = import("runtime.tasks")
local marks = import("values.marks")
local msgpack = import("values.msgpack")

---The way to one client, which all its requests share.
---@class Route
---@field send fun(message: table)
---@field open table<integer, table> its unanswered questions, by id

local services = {}

---Requests keep their route alive, and spawned work keeps its request.
---@type table<string, Route>
local routes = setmetatable({}, { __mode = "v" })
---@type table<table, table> by question
local answers = setmetatable({}, { __mode = "k" })
---@type table<Task, true>
local asking = {}
local last_id = 0

---A string that is not UTF-8 goes as bytes, so that every string arrives unchanged.
---@type Describer
local ARGUMENTS = { is_binary = function(s) return not utf8.len(s) end, opaque = {}, views = {},
  name_of = marks.name_of }

---@param request table one that has just come
---@param send fun(message: table)
function services.connect(request, send)
  local route = routes[request.client] or { send = send, open = {} }
  routes[request.client], request.route, route.send = route, route, send
  for _, question in pairs(route.open) do send(question) end
end

---An answer that nobody waits for any more is dropped.
---@param answer table
function services.deliver(answer)
  local route = routes[answer.tag:match("^%w+")]
  local question = route and route.open[answer.id]
  if question then answers[question], route.open[answer.id] = answer, nil end
end

---A call needs no such look, as it is stopped when its client goes.
---@param task Task
---@return boolean
local function is_orphan(task)
  return not task.is_call and presence.client_state(task.origin.call.client) ~= "alive"
end

---@return boolean
function services.available()
  local task = tasks.current
  return task ~= nil and not task.name and not is_orphan(task)
end

---Waits for the answer, and raises the service's error.
---@param name string
---@param arguments table by name
---@return any
function services.ask(name, arguments)
  local task = assert(tasks.current)
  if task.name then
    error(("a %s cannot wait for the client's %s service; do this in a call, or in mcp.spawn")
      :format(task.name, name), 0)
  end
  local fits, encoded = pcall(tasks.unhooked, msgpack.encode_values, { arguments, n = 1 }, ARGUMENTS,
    limits.request_bytes)
  if not fits then error(("cannot send this to the %s service: %s"):format(name, encoded), 0) end
  last_id = last_id + 1
  ---@type Route
  local route = task.origin.call.route
  local question = { type = "question", id = last_id, service = name, arguments = msgpack.bytes(encoded) }
  local _ <close> = tasks.defer(function() route.open[question.id], asking[task] = nil, nil end)
  if not is_orphan(task) then
    route.open[question.id], asking[task] = question, true
    tasks.on_host(route.send, question)
    tasks.await(function() return answers[question] ~= nil or is_orphan(task) end)
  end
  local answer = answers[question]
  if not answer then
    error(("the client that began this work has gone, and its %s service with it; spawn the work again from a"
      .. " client that stays, such as the MCP server or `emulua repl`"):format(name), 0)
  end
  if answer.error then error(answer.error, 0) end
  return tasks.unhooked(msgpack.decode, answer.value)
end

---@param task Task
---@return boolean
function services.is_asking(task)
  return asking[task] ~= nil
end

return services
