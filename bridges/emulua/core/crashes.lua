-- Tells the next reply that the game has crashed, and how it came there.

local import = ...
local host = import("base.host")
local tape = import("history.tape")
local crash = import("machine.flow.crash")
local hold = import("runtime.hold")
local output = import("runtime.output")
local timeline = import("runtime.timeline")

local crashes = {}

local SHOWN_CALLERS = 6

---What `timeline.edits` was at the last notice, if the crash has lasted since. A load may bring the same one again.
---@type integer?
local told

local function review()
  crash.review(hold.held)
  if not crash.found or told == timeline.edits then
    told = crash.found and told
    return
  end
  told = timeline.edits
  local hits = import("mcp.code.hits")
  local frames = import("machine.flow.unwinder").new():frames(crash.found, host.adapter.registers())
  table.insert(frames, 1, frames[0])
  local nowhere = frames[0].pc ~= crash.found and not frames[0].region -- What it read there was illegal.
  output.notice(("the game has crashed: the CPU %s, at %s%s"):format(nowhere and crash.NOWHERE or crash.cause,
    hits.chain(hits.callers(frames), SHOWN_CALLERS + 1), tape.now.entries[1] and "; mcp.undo() goes back" or ""))
end

---No fault in this may cost a call its reply.
function crashes.tell()
  if host.loaded then pcall(review) end
end

return crashes
