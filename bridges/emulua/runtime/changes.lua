-- The record of what each call changed besides the machine's state: patches and other writes to ROM, freezes
-- and callbacks, each with its inverse.
--
-- Invariants:
-- * A change and its entry are one step. No limit or cancel can fall between them.
-- * Running the inverses from the newest entry back gives what there was before them.

local import = ...
local limits = import("base.limits")
local tasks = import("runtime.tasks")

---@class Change
---@field call integer the number of the call that made it, or whose callback did
---@field kind string
---@field undo function
---@field bytes integer what `undo` keeps alive, roughly

local changes = {}

local ENTRY_BYTES = 4096

---@type table<integer, Change>
local entries = {}
local oldest, newest, bytes = 1, 0, 0
---Entries after this one are not forgotten.
---@type integer?
local mark
local reverting = false

---@param kind string
---@param change fun(): function?, integer?
local function make(kind, change)
  local task = tasks.current
  local undo, size = change()
  if not (undo and task) or reverting then return end
  newest = newest + 1
  entries[newest] = { call = task.origin.call.seq, kind = kind, undo = undo, bytes = ENTRY_BYTES + (size or 0) }
  bytes = bytes + entries[newest].bytes
  while bytes > limits.record_bytes and oldest < (mark or newest) do
    bytes, entries[oldest], oldest = bytes - entries[oldest].bytes, nil, oldest + 1
  end
end

---Make a change, and record it if users' code asked for it.
---@param kind string
---@param change fun(): function?, integer? gives its inverse and the bytes that it keeps, unless it changed nothing
function changes.make(kind, change)
  tasks.atomic(make, kind, change)
end

---Keep every entry from now on, for `changes.revert`.
function changes.mark()
  mark = newest
end

---Take back all that was changed since the mark.
function changes.revert()
  tasks.atomic(function()
    local problem
    reverting = true
    for index = newest, mark + 1, -1 do
      local ok, raised = pcall(entries[index].undo) -- One that fails must not keep the others from running.
      bytes, entries[index], problem = bytes - entries[index].bytes, nil, problem or not ok and raised
    end
    newest, mark, reverting = mark, nil, false
    if problem then error(problem, 0) end
  end)
end

---@return {call: integer, kind: string}[]
function changes.list()
  local list = {}
  for index = oldest, newest do list[#list + 1] = { call = entries[index].call, kind = entries[index].kind } end
  return list
end

return changes
