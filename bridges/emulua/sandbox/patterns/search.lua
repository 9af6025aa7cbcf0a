-- Finds a pattern's first match in steps that the hook can interrupt. Each C call is short or linear.

local import = ...
local budget = import("sandbox.patterns.budget")
local cost = import("sandbox.patterns.cost")
local faults = import("sandbox.patterns.faults")

import("base.interrupts").allow()

local find, rep, sub, spend = string.find, string.rep, string.sub, budget.spend

---A linear pattern that finds where a match may begin, after an attempt has failed.
---@class PatternSeek
---@field text? string absent if no later attempt can succeed
---@field before integer how many bytes it takes before that place
---@field whole? boolean it finds the match itself

local MOST_NESTING, SEEK_ITEMS, ANY_LENGTH = 200, 16, 2 ^ 32

---@param class string
---@return string? class
local function complement(class)
  if sub(class, 1, 1) ~= "[" then return "[^" .. class .. "]" end
  if sub(class, 2, 2) ~= "^" then return "[^" .. sub(class, 2) end
  return sub(class, 3, 3) ~= "^" and "[" .. sub(class, 3) or nil
end

---An attempt that begins with a repeat tries all that later attempts within the same run would.
---So the next one worth making follows a byte outside the class, which makes `%s+$` linear.
---@param plan PatternPlan
---@param first integer
---@return PatternSeek
local function make_seek(plan, first)
  if plan.unwieldy then return { text = "", before = 0 } end
  local items, lead, outside = plan.items, first, nil
  while items[lead] and items[lead].capture do lead = lead + 1 end
  local item = items[lead]
  if item and item.repeats and item.repeats ~= "?" and not plan.refers and item.weight <= budget.per_byte then
    if item.class == "." then return { before = 0 } end
    outside = complement(item.class)
  end
  local rest = outside and lead + 1 or first
  local last = rest - 1
  for index = rest, math.min(#items, rest + SEEK_ITEMS) do
    if items[index].kind == "reference" or items[index].kind == "mistake" then break end
    if select(2, cost.steps(items, rest, index, ANY_LENGTH)) <= budget.per_byte * ANY_LENGTH then last = index end
  end
  local whole, texts = first == 1 and last == #items and not plan.unfinished, { outside }
  for index = first, last do
    if whole or not items[index].capture then texts[#texts + 1] = items[index].text end
  end
  return { text = table.concat(texts), before = outside and 1 or 0, whole = whole }
end

---@param plan PatternPlan
---@param first integer
---@return PatternSeek
local function seek_of(plan, first)
  plan.seeks[first] = plan.seeks[first] or make_seek(plan, first)
  return plan.seeks[first]
end

---@param seek PatternSeek
---@param s string
---@param failed integer
---@param first? integer
---@param last? integer
---@return any ...
local function sought(seek, s, failed, first, last, ...)
  spend(((last or #s) - failed + 1) * budget.per_byte)
  return first and first + seek.before, last, ...
end

---@param seek PatternSeek
---@param s string
---@param failed integer where the last attempt was
---@return integer? first
---@return any ... the rest of the match, if the seek is whole
local function advance(seek, s, failed)
  if not seek.text then return nil end
  return sought(seek, s, failed, find(s, seek.text, failed + 1 - seek.before))
end

---@param item PatternItem
---@param s string
---@param at integer
---@return integer? after
local function once(item, s, at)
  item.once = item.once or ("^" .. (item.repeats and item.class or item.text))
  local _, last = find(s, item.once, at)
  spend(item.weight + (item.kind == "balance" and (last or #s) - at or 0))
  return last and last + 1
end

---@param item PatternItem
---@param s string
---@param at integer
---@return integer after as many bytes of the class as there are
local function run(item, s, at)
  if item.class == "." then return #s + 1 end
  if item.weight > budget.per_byte then
    while once(item, s, at) do at = at + 1 end
    return at
  end
  item.run = item.run or ("^" .. item.class .. "*")
  local _, last = find(s, item.run, at)
  spend((last - at + 2) * item.weight)
  return last + 1
end

---`match` of lstrlib.c. It nests where that does, so the same patterns are "too complex".
---@param plan PatternPlan
---@param s string
---@param bounds integer[] where capture n begins, and at -n where it ends
---@param first integer the item to begin with
---@param at integer
---@param depth integer
---@return integer? after
local function backtrack(plan, s, bounds, first, at, depth)
  if depth > MOST_NESTING then faults.like(find, rep("a", MOST_NESTING), rep("a?", MOST_NESTING)) end
  local items = plan.items
  for index = first, #items do
    local item = items[index]
    local kind, repeats = item.kind, item.repeats
    if kind == "mistake" then
      faults.like(string.match, "", item.text)
    elseif kind == "reference" then
      local from, to = bounds[item.capture], bounds[-item.capture]
      if not to or at + to - from > #s + 1 then return nil end
      spend(to - from)
      if sub(s, from, to - 1) ~= sub(s, at, at + to - from - 1) then return nil end
      at = at + to - from
    elseif item.capture then
      bounds[kind == "close" and -item.capture or item.capture], depth = at, depth + 1
      if depth > MOST_NESTING then return backtrack(plan, s, bounds, index, at, depth) end
    elseif not repeats then
      at = once(item, s, at)
      if not at then return nil end
    elseif item.sealed and repeats ~= "?" then
      local after = run(item, s, at)
      if repeats == "+" and after == at then return nil end
      at = after
    elseif at > #s or item.class ~= "." and not once(item, s, at) then
      if repeats == "+" then return nil end
    elseif repeats == "?" then
      local after = backtrack(plan, s, bounds, index + 1, at + 1, depth + 1)
      if after then return after end
    elseif repeats == "-" then
      repeat
        local after = backtrack(plan, s, bounds, index + 1, at, depth + 1)
        if after then return after end
        if item.class == "." then at = advance(seek_of(plan, index + 1), s, at) else at = once(item, s, at) end
      until not at
      return nil
    else
      for rest = run(item, s, at), repeats == "+" and at + 1 or at, -1 do
        local after = backtrack(plan, s, bounds, index + 1, rest, depth + 1)
        if after then return after end
      end
      return nil
    end
  end
  return at
end

---@param plan PatternPlan
---@param s string
---@param at integer
---@return any ... as `string.find` with an anchor
local function attempt(plan, s, at)
  local left = #s - at + 1
  if left <= plan.attempt_safe then
    spend(plan.base + left * plan.attempt_rate)
    return find(s, plan.attempt, at)
  end
  local bounds, captures = {}, {}
  local after = backtrack(plan, s, bounds, 1, at, 1)
  if not after then return nil end
  for index, closed in ipairs(plan.closed) do
    captures[index] = closed and (bounds[-index] and sub(s, bounds[index], bounds[-index] - 1) or bounds[index])
  end
  return at, after - 1, table.unpack(captures)
end

---@param plan PatternPlan
---@param s string
---@param at integer where the attempt was whose results follow
---@return any ...
local function go_on(plan, s, at, ...)
  if ... or plan.anchored then return ... end
  local seek = plan.seeks[1] or seek_of(plan, 1)
  if seek.whole then return advance(seek, s, at) end
  at = advance(seek, s, at)
  if not at then return nil end
  return go_on(plan, s, at, attempt(plan, s, at))
end

---As `string.find`, but an unfinished capture is false, and a failure may give more than one nil.
---@param plan PatternPlan
---@param s string
---@param at integer at least 1
---@return any ...
return function(plan, s, at)
  if at > #s + 1 then return nil end
  return go_on(plan, s, at, attempt(plan, s, at))
end
