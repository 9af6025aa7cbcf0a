-- The queue of requests, and the life of the one that runs: claim, compile, run, reply.

local import = ...
local clock = import("base.clock")
local home = import("base.home")
local host = import("base.host")
local limits = import("base.limits")
local crashes = import("core.crashes")
local rehearsal = import("core.rehearsal")
local trips = import("history.trips")
local audit = import("link.audit")
local presence = import("link.presence")
local library = import("mcp.library")
local paging = import("mcp.replies.paging")
local callbacks = import("runtime.callbacks")
local compile = import("runtime.compile")
local errors = import("runtime.errors")
local hold = import("runtime.hold")
local loaded_states = import("runtime.loaded_states")
local output = import("runtime.output")
local pace = import("runtime.pace")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")
local marks = import("values.marks")
local msgpack = import("values.msgpack")
local render = import("values.render")

---@class Call
---@field request table the fields of `Request` in emulua/link/messages.py
---@field send fun(message: table)
---@field task? Task
---@field deadline? integer

local calls = {
  ---@type Call?
  current = nil,
  ---When the last call ended.
  finished_at = clock.seconds(),
}

-- The client keeps the time and cancels. This only covers a client that is alive but stuck.
local DEADLINE_SLACK = 3
-- Only the client knows which, so its reply says `withdrawn`; these words are for the console.
local WITHDRAWN = "timed out or cancelled"

local FIELDS = { seq = "number", client = "string", code = "string", description = "string",
  timeout_ms = "number", values_bytes = "number", home = "string" }

---@type Call[]
local queue = {}

---@param tag string
---@param respond fun(message: table)
---@return fun(message: table) send numbers the messages of one request
local function sender(tag, respond)
  local part = 0
  return function(message)
    part = part + 1
    message.tag, message.part = tag, part
    respond(message)
  end
end

---@param call Call
---@param reply table
local function send_reply(call, reply)
  reply.type, reply.seq, reply.frame, reply.held = "reply", call.request.seq, timeline.frame(), hold.held
  reply.holding = hold.held and hold.holder == call.request.client or rehearsal.client == call.request.client
  reply.by_clock = not hold.held and host.adapter.by_clock or nil
  reply.callbacks, reply.errors = callbacks.count, output.errors
  call.send(reply)
end

---@param call Call
---@param reason string
local function refuse(call, reason)
  send_reply(call, { outcome = "did_not_run", text = "", stop = { reason = reason, withdrawn = reason == WITHDRAWN } })
end

---@param message table
---@param respond fun(message: table)
function calls.deliver(message, respond)
  if type(message.tag) ~= "string" or not message.tag:find("^%w+%.%w+$") then return end
  if message.type == "answer" then return services.deliver(message) end
  for field, kind in pairs(FIELDS) do
    if type(message[field]) ~= kind then return end
  end
  if message.scratch ~= nil and not tostring(message.scratch):find("^%w+$") then return end
  if message.script ~= nil and type(message.script) ~= "string" then return end
  local call = { request = message, send = sender(message.tag, respond) }
  services.connect(message, call.send)
  -- Requests pile up while the emulator is paused, and their clients withdraw them.
  for index = #queue >= limits.queue and #queue or 0, 1, -1 do
    if not presence.still_wanted(queue[index].request.tag, "ticket") then table.remove(queue, index) end
  end
  if #queue >= limits.queue then return refuse(call, ("%d calls are already waiting"):format(#queue)) end
  queue[#queue + 1] = call
end

---@param request table
---@param chunk function
---@return table values
---@return table reply
local function run(request, chunk)
  if hold.held and not hold.stretch then import("mcp.time.checkpoint").take() end
  local values = table.pack(chunk(request.data))
  local reply = { text = render.values(values, "\n", paging.room(request)) }
  local ok, encoded = pcall(tasks.unhooked, msgpack.encode_values, values, marks, request.values_bytes, tasks.check_now)
  if ok then reply.values = msgpack.bytes(encoded) else reply.values_problem = encoded end
  return values, reply
end

---Why the running call must end, if it must.
---@return string?
function calls.reason_to_stop()
  local call = calls.current
  presence.pulse()
  if presence.told_to_quit() then return "the emulator was told to stop" end
  if call.task.unstoppable then return nil end
  if not presence.still_wanted(call.request.tag, "claimed") then return WITHDRAWN end
  if presence.client_state(call.request.client) ~= "alive" then return "its client has gone" end
  if clock.seconds() > call.deadline then return "it ran past its time limit" end
end

---@param call Call
local function finish(call)
  local request, task = call.request, call.task
  local values, reply, message, traceback
  if task.results and not task.stop then
    values, reply = table.unpack(task.results)
    reply.outcome = "ok"
  elseif task.stop then
    message, traceback = errors.describe(task)
    local advice = import("core.hints").on_stop(request.code, task.stop == WITHDRAWN)
    if advice then traceback = ("hint: %s\n%s"):format(advice, traceback) end
    reply = { outcome = "stopped", text = "", stop = { reason = errors.tidy(task.stop),
      withdrawn = task.stop == WITHDRAWN, line = errors.line(task), traceback = traceback } }
  else
    local line
    message, traceback, line = errors.describe(task)
    local advice = import("core.hints").advise(message, line)
    reply = { outcome = task.thread and "failed" or "did_not_run",
      text = message .. (advice and "\nhint: " .. advice or "") .. (traceback ~= "" and "\n" .. traceback or "") }
  end
  if message then output.errors = output.errors + 1 end
  reply.output = output.end_call()
  calls.current, calls.finished_at = nil, clock.seconds()
  if not (request.quiet or request.leave_notices) then
    crashes.tell()
    reply.notices, reply.pictures, output.pictures = output.take_notices(), output.pictures, {}
    paging.fit(paging.room(request), reply, values)
  end
  reply.start_frame, reply.stretch, reply.checkpoint = request.start_frame, request.stretch, request.checkpoint
  reply.states, reply.rom_hash = loaded_states.take(request), host.loaded and host.loaded.rom_hash
  reply.looked_back = request.looked_back
  send_reply(call, reply)
  if not request.quiet then audit.call(request, reply.outcome, message, traceback) end
  marks.forget_strings()
end

---@param call Call
---@param before_start function
local function start(call, before_start)
  local request = call.request
  pace.note_call()
  presence.heard_from(request.client, hold.holder)
  home.utf8_root, workspace.request = request.home, request
  local ready, why_not = pcall(before_start)
  if not ready then return refuse(call, tostring(why_not)) end
  request.start_frame, request.stretch = timeline.frame(), hold.stretch
  calls.current, call.deadline = call, clock.seconds() + request.timeout_ms // 1000 + DEADLINE_SLACK
  call.task = { origin = { call = request, label = request.description, unsafe = request.unsafe },
    check = calls.reason_to_stop, is_call = true }
  output.begin_call()
  local env = request.pristine and { mcp = library.new(), service = import("core.commands") } or workspace.env
  local chunk, problem = compile(request.code, request.seq, env, request.script)
  if chunk then
    tasks.run(call.task, run, request, chunk)
  else
    call.task.done, call.task.failure = true, { value = problem, stack = {} }
  end
end

---Run calls until one waits or none is left.
---@param before_start function
---@param after_reply function
function calls.step(before_start, after_reply)
  while true do
    local call = calls.current
    if call then
      local task = call.task
      while not task.done and task.ready() do tasks.resume(task) end
      if not task.done then return end
      finish(call)
      after_reply()
      if trips.current then return end
    else
      local index = 1
      while rehearsal.client and queue[index] and queue[index].request.client ~= rehearsal.client do
        index = index + 1
      end
      call = queue[index]
      if not call then return end
      local claimed = presence.claim(call.request.tag)
      -- On Windows, a scanner may have the ticket open for a moment.
      if not claimed and presence.still_wanted(call.request.tag, "ticket") then return end
      table.remove(queue, index)
      if claimed and presence.still_wanted(call.request.tag, "claimed") then
        start(call, before_start)
      elseif claimed then
        refuse(call, WITHDRAWN)
      end
    end
  end
end

---End the running call now, if it is waiting.
---@param reason string
function calls.stop(reason)
  local call = calls.current
  if not call then return end
  tasks.stop(call.task, reason)
  if call.task.done then finish(call) end
end

return calls
