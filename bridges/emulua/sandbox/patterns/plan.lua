-- Works out, once for a pattern, on which subjects it can be left to C.

local import = ...
local budget = import("sandbox.patterns.budget")
local cost = import("sandbox.patterns.cost")
local parse = import("sandbox.patterns.parse")

local sub = string.sub

---@class PatternPlan
---@field items PatternItem[]
---@field closed boolean[] for each capture
---@field anchored boolean
---@field attempt string the pattern with an anchor
---@field unwieldy boolean too long to analyse, or C may find it "too complex"
---@field refers? boolean it has a back-reference
---@field unfinished? boolean it leaves a capture open
---@field free number the longest subject whose cost is a trifle
---@field safe number the longest subject that C may have
---@field base number steps for any subject
---@field rate number more steps for each byte, up to that length
---@field attempt_safe number as `safe`, for an attempt at one position
---@field attempt_rate number
---@field seeks table<integer, PatternSeek> by first item, filled as needed
---@field template? string the last replacement string that was found valid

local MOST_NESTING, LENGTH_BITS = 200, 32

---@param items PatternItem[]
---@param anchored boolean
---@param allowed number steps
---@param per_byte number steps for each byte that are allowed at any length
---@return number length the longest subject, or -1
---@return number rate
local function longest(items, anchored, allowed, per_byte)
  local length, rate, low, high = -1, 0, 0, LENGTH_BITS
  while low <= high do
    local bits = (low + high) // 2
    local steps = select(anchored and 1 or 2, cost.steps(items, 1, #items, 2 ^ bits))
    if steps <= allowed or steps <= per_byte * (2 ^ bits + 1) then
      length, rate, low = 1 << bits, steps / 2 ^ bits, bits + 1
    else
      high = bits - 1
    end
  end
  return length, rate
end

---@param pattern string
---@return PatternPlan
return function(pattern)
  local anchored = sub(pattern, 1, 1) == "^"
  local items, closed = parse(anchored and sub(pattern, 2) or pattern)
  local plan = {
    items = items, closed = closed, anchored = anchored, attempt = anchored and pattern or "^" .. pattern,
    unwieldy = #pattern > budget.pattern_bytes, seeks = {},
    free = -1, safe = -1, base = 0, rate = 0, attempt_safe = -1, attempt_rate = 0,
  }
  for _, is_closed in ipairs(closed) do plan.unfinished = plan.unfinished or not is_closed end
  if plan.unwieldy then return plan end
  local nesting, mistaken = 1, plan.unfinished
  for _, item in ipairs(items) do
    if item.repeats or item.capture then nesting = nesting + 1 end
    plan.refers, mistaken = plan.refers or item.kind == "reference", mistaken or item.kind == "mistake"
  end
  plan.unwieldy = nesting > MOST_NESTING
  if plan.unwieldy then return plan end
  cost.seal(items)
  -- C would blame a line of the bridge for the mistake.
  if mistaken then return plan end
  plan.base = cost.steps(items, 1, #items, 0)
  plan.free = longest(items, anchored, budget.trifle, 0)
  plan.safe, plan.rate = longest(items, anchored, budget.call, budget.per_byte)
  plan.attempt_safe, plan.attempt_rate = longest(items, true, budget.call, budget.per_byte)
  return plan
end
