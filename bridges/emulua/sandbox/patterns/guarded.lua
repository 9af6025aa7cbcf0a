-- find, match, gmatch and gsub as snippets see them. No hook reaches into a C call, and a pattern can
-- take C hours, so a call goes to C only if its worst case is short, and otherwise to `stepwise`.
--
-- Invariants:
-- * Results and errors are the same either way.
-- * The bridge's own bookkeeping comes here too, through string methods, even from inside the hook.
--   A stop can end a call only in `stepwise`, or in a function or table gsub of a long subject.
-- * No file in this folder calls a string method, which would lead back here.

local import = ...
local limits = import("base.limits")
local budget = import("sandbox.patterns.budget")
local faults = import("sandbox.patterns.faults")
local make_plan = import("sandbox.patterns.plan")
local stepwise = import("sandbox.patterns.stepwise")

local find, match, gmatch, gsub, sub = string.find, string.match, string.gmatch, string.gsub, string.sub
local type, math_type, spend = type, math.type, budget.spend

local guarded = {}

local CACHE_BYTES = 16 * 1024 -- of patterns; a plan takes up to 400 times as much
local LONG_SUBJECT = 16 * 1024 -- once a task is stopped, the hook makes each replacement take 15 microseconds
local COMPARED_PER_STEP = 32 -- bytes, by memcmp
local POSITION_GROWTH = 5 -- `%1` can become ten digits
local TEXT = { string = true, number = true }
local REPLACEMENT = { string = true, number = true, table = true, ["function"] = true }

---@type table<string, PatternPlan>
local plans = {}
---@type table<string, true>
local literals = {}
local cached_bytes = 0

---@param pattern string
---@return boolean fits
local function make_room(pattern)
  cached_bytes = cached_bytes + #pattern
  if cached_bytes > CACHE_BYTES then plans, literals, cached_bytes = {}, {}, #pattern end
  return cached_bytes <= CACHE_BYTES
end

---C's own test for when `find` searches plainly, by which a lone `)` is no mistake.
---@param pattern string
---@return boolean
local function is_literal(pattern)
  spend(#pattern * 4)
  if find(pattern, "[$*+?.(%[%%^-]") then return false end
  if make_room(pattern) then literals[pattern] = true end
  return true
end

---@param pattern string
---@return PatternPlan
local function plan_of(pattern)
  local plan = plans[pattern]
  if plan then return plan end
  plan = make_plan(pattern)
  if make_room(pattern) then plans[pattern] = plan end
  return plan
end

---Convert a wrapper's arguments as C would, or raise its error.
---@param fn function
---@return string s
---@return string pattern
---@return integer? number `init`, or gsub's `n`
local function checked(fn, ...)
  local s, pattern, third, fourth = ...
  local given = third
  if fn == gsub then given = fourth end
  local number = given and math.tointeger(tonumber(given))
  if not (TEXT[type(s)] and TEXT[type(pattern)] and (number or given == nil))
    or fn == gsub and not REPLACEMENT[type(third)] then
    faults.arguments(debug.getinfo(2, "n"), fn, ...)
  end
  return s .. "", pattern .. "", number
end

---@param s string
---@param init? integer
---@return integer
local function start(s, init)
  return math.max(init and init < 0 and #s + init + 1 or init or 1, 1)
end

---@param s string
---@param needle string
---@param init? integer
---@return integer? first
---@return integer? last
local function find_plain(s, needle, init)
  local rate = 2 + #needle // COMPARED_PER_STEP
  local steps = #s * rate
  if steps > budget.trifle then
    if steps > budget.call and rate > budget.per_byte then
      return stepwise.find_plain(needle, sub(needle, 1, budget.per_byte * COMPARED_PER_STEP), s, start(s, init))
    end
    spend(steps)
  end
  return find(s, needle, init, true)
end

---@return any ...
function guarded.find(...)
  local s, pattern, init, plain = ...
  local plan, literal = plans[pattern], literals[pattern]
  if type(s) ~= "string" or not (plan or literal or type(pattern) == "string")
    or init ~= nil and math_type(init) ~= "integer" then
    s, pattern, init = checked(find, ...)
  end
  if plain or literal or not (plan and #s <= plan.safe) and is_literal(pattern) then
    return find_plain(s, pattern, init)
  end
  plan = plan or plan_of(pattern)
  if #s > plan.free then
    if #s > plan.safe then return stepwise.find(plan, s, start(s, init)) end
    spend(plan.base + #s * plan.rate)
  end
  return find(s, pattern, init)
end

---@return any ...
function guarded.match(...)
  local s, pattern, init = ...
  local plan = plans[pattern]
  if not plan or type(s) ~= "string" or init ~= nil and math_type(init) ~= "integer" then
    s, pattern, init = checked(match, ...)
    plan = plan_of(pattern)
  end
  if #s > plan.free then
    if #s > plan.safe then return stepwise.match(plan, s, start(s, init)) end
    spend(plan.base + #s * plan.rate)
  end
  return match(s, pattern, init)
end

---@return function
function guarded.gmatch(...)
  local s, pattern, init = ...
  local plan = plans[pattern]
  if not plan or plan.anchored or type(s) ~= "string" or init ~= nil then
    s, pattern, init = checked(gmatch, ...)
    -- To gmatch, `^` is no anchor.
    plan = plan_of(sub(pattern, 1, 1) == "^" and "%" .. pattern or pattern)
  end
  if #s <= plan.free then return gmatch(s, pattern, init) end
  if #s > plan.safe then return stepwise.gmatch(plan, s, start(s, init)) end
  local step, steps = gmatch(s, pattern, init), plan.base + #s * plan.rate
  return function()
    spend(steps)
    return step()
  end
end

---@param plan PatternPlan
---@param template string
---@return boolean
local function is_valid(plan, template)
  if #template > budget.pattern_bytes then return false end
  local escapes = "%%[%%0-" .. math.min(math.max(#plan.closed, 1), 9) .. "]"
  if find(template, "%", 1, true) and find(gsub(template, escapes, ""), "%", 1, true) then return false end
  plan.template = template
  return true
end

---C's gsub, with an eye on what a function or table gives it: the collector does not see C's buffer.
---@param s string
---@param pattern string
---@param replacement table|function
---@param most? integer
---@return string
---@return integer
local function gsub_counting(s, pattern, replacement, most)
  local size, limit, long, is_table = 0, limits.string_bytes, #s > LONG_SUBJECT, type(replacement) == "table"
  local result, count = gsub(s, pattern, function(...)
    local value
    if is_table then value = replacement[...] else value = replacement(...) end
    if long then budget.obey_stop() end
    if not value then return nil end
    size = size + #(type(value) == "string" and value or faults.check_replacement(value))
    if size > limit then faults.check_size(size) end
    return value
  end, most)
  faults.check_size(#result)
  spend(size)
  return result, count
end

---@return string
---@return integer
function guarded.gsub(...)
  local s, pattern, replacement, most = ...
  local plan, kind = plans[pattern], type(replacement)
  if not plan or type(s) ~= "string" or not REPLACEMENT[kind] or most ~= nil then
    s, pattern, most = checked(gsub, ...)
    plan = plan_of(pattern)
  end
  if kind == "number" then replacement, kind = replacement .. "", "string" end
  if #s <= plan.safe then
    if #s > plan.free then spend(plan.base + #s * plan.rate) end
    if kind ~= "string" then return gsub_counting(s, pattern, replacement, most) end
    local size = (#s + 1) * (1 + #replacement * (plan.closed[1] and POSITION_GROWTH or 1))
    if size <= limits.string_bytes and (replacement == plan.template or is_valid(plan, replacement)) then
      if size > budget.trifle then spend(size) end
      return gsub(s, pattern, replacement, most)
    end
  end
  return stepwise.gsub(plan, s, replacement, most or math.maxinteger)
end

return guarded
