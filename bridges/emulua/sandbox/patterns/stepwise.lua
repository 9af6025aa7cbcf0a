-- find, match, gmatch and gsub for calls that could take C too long. The arguments are already checked.

local import = ...
local budget = import("sandbox.patterns.budget")
local faults = import("sandbox.patterns.faults")
local search = import("sandbox.patterns.search")

import("base.interrupts").allow()

local find, gsub, sub, concat = string.find, string.gsub, string.sub, table.concat

local stepwise = {}

local JOIN_EVERY = 4096 -- parts, each of which takes 16 bytes or more

local function unfinished() faults.like(find, "", "(") end

---@param plan PatternPlan
---@param first? integer
---@return any ...
local function found(plan, first, ...)
  if not first then return nil end
  if plan.unfinished then unfinished() end
  return first, ...
end

---@param plan PatternPlan
---@param s string
---@param first? integer
---@param last? integer
---@return any ...
local function captures(plan, s, first, last, ...)
  if not first then return nil end
  if plan.unfinished then unfinished() end
  if ... then return ... end
  return sub(s, first, last)
end

---@param plan PatternPlan
---@param s string
---@param at integer
---@return any ...
function stepwise.find(plan, s, at) return found(plan, search(plan, s, at)) end

---@param plan PatternPlan
---@param s string
---@param at integer
---@return any ...
function stepwise.match(plan, s, at) return captures(plan, s, search(plan, s, at)) end

---@param needle string
---@param head string as much of it as C may look for
---@param s string
---@param at integer
---@return integer? first
---@return integer? last
function stepwise.find_plain(needle, head, s, at)
  while true do
    local first = find(s, head, at, true)
    budget.spend(((first or #s) - at) * budget.per_byte + #needle)
    if not first or first + #needle - 1 > #s then return nil end
    if sub(s, first, first + #needle - 1) == needle then return first, first + #needle - 1 end
    at = first + 1
  end
end

---Each call of the result hands the next match to `take`, and returns what that does.
---@param plan PatternPlan
---@param s string
---@param at integer
---@param take fun(plan: PatternPlan, s: string, first: integer, last: integer, ...): ...
---@return function
local function matches(plan, s, at, take)
  local ended
  local function accept(first, last, ...)
    if not first then return end
    if last == ended then return accept(search(plan, s, at + 1)) end
    at, ended = last + 1, last
    return take(plan, s, first, last, ...)
  end
  return function() return accept(search(plan, s, at)) end
end

---@param plan PatternPlan
---@param s string
---@param at integer
---@return function
function stepwise.gmatch(plan, s, at) return matches(plan, s, at, captures) end

---@param value string|integer|false
---@return string|integer
local function finished(value) return value or unfinished() end

---@param template string
---@param whole string
---@param values any[] the captures
---@return string
local function expand(template, whole, values)
  local size = 0
  return (gsub(template, "%%(.?)", function(char)
    local value = char == "%" and char or char == "0" and whole or values[tonumber(char)]
    if value == nil then faults.like(gsub, "", "", "%" .. char) end
    size = size + #(finished(value) .. "")
    faults.check_size(size)
    return value
  end))
end

---@param plan PatternPlan
---@param s string
---@param replacement string|table|function
---@param most integer
---@return string
---@return integer
function stepwise.gsub(plan, s, replacement, most)
  local kind, joined, parts, size, copied, count = type(replacement), {}, {}, 0, 0, 0
  local constant = kind == "string" and not find(replacement, "%", 1, true)
  local step = matches(plan, s, 1, function(_, _, first, last, ...)
    local value = replacement
    if kind == "function" then
      value = replacement(captures(plan, s, first, last, ...))
    elseif kind == "table" then
      value = replacement[... == nil and sub(s, first, last) or finished((...))]
    elseif not constant then
      local whole = sub(s, first, last)
      budget.spend(#replacement)
      value = expand(replacement, whole, ... == nil and { whole } or { ... })
    end
    if not value then return true end
    value = faults.check_replacement(value)
    size = size + first - 1 - copied + #value
    faults.check_size(size)
    parts[#parts + 1], parts[#parts + 2], copied = sub(s, copied + 1, first - 1), value, last
    if #parts >= JOIN_EVERY then joined[#joined + 1], parts = concat(parts), {} end
    return true
  end)
  if plan.anchored then most = math.min(most, 1) end
  -- Inside C's gsub nothing can yield, and that must not depend on the subject's size.
  gsub("", "", function()
    while count < most and step() do count = count + 1 end
  end)
  faults.check_size(size + #s - copied)
  return concat(joined) .. concat(parts) .. sub(s, copied + 1), count
end

return stepwise
