-- Bounds the steps that C takes to match a pattern, whatever the subject holds.

local gsub, max = string.gsub, math.max

local cost = {}

local LOOK_AHEAD = 8
local BYTES = ""
for code = 0, 255 do BYTES = BYTES .. string.char(code) end

---@param one string
---@param other string
---@return boolean
local function disjoint(one, other)
  return select(2, gsub(gsub(BYTES, one, ""), other, "")) == select(2, gsub(BYTES, other, ""))
end

---Mark each repeat that gains nothing by giving bytes back, as in `%w+%s*=`.
---@param items PatternItem[]
function cost.seal(items)
  for index, item in ipairs(items) do
    local steps = 0
    for ahead = index + 1, item.repeats and math.min(index + LOOK_AHEAD, #items) or 0 do
      local other = items[ahead]
      steps = steps + other.weight
      if other.kind == "end" or other.class and disjoint(item.class, other.class) then
        if not other.repeats or other.repeats == "+" then
          item.sealed = steps
          break
        end
      elseif not other.capture or other.kind == "reference" then
        break
      end
    end
  end
end

---@param items PatternItem[]
---@param first integer
---@param last integer
---@param length number of the subject
---@return number attempt at one position
---@return number scan at every position, for all matches together
function cost.steps(items, first, last, length)
  local n = length + 1.0
  -- Of the items after this one: failing takes `fail` steps, which is 0 if they cannot fail, and
  -- matching takes `base`, and `rate` for each byte matched. `at_end`: they match at the subject's end.
  local fail, base, rate, at_end = 0.0, 1.0, 0.0, true
  for index = last, first, -1 do
    local item = items[index]
    local kind, repeats, weight = item.kind, item.repeats, item.weight
    base = base + weight
    if kind == "balance" or kind == "reference" then
      fail, rate, at_end = fail + n, max(rate, 1), false
    elseif item.capture then
      fail = fail > 0 and fail + weight or 0
    elseif not repeats then
      fail, at_end = fail + weight, at_end and kind == "end"
    elseif repeats == "?" then
      if not item.sealed then base = base + fail end
      fail = fail > 0 and weight + fail + (item.sealed or fail) or 0
    else
      local reaches_end = at_end and item.class == "."
      if fail == 0 or reaches_end then
        fail, rate = 0, max(rate, weight + (repeats == "-" and fail or 0))
      else
        local each = weight + (item.sealed or fail)
        fail = fail + n * each
        if item.sealed or repeats == "-" then rate = max(rate, each) else base = base + fail end
      end
      if repeats == "+" then fail, at_end = fail + weight, false end
    end
  end
  return max(fail, base + rate * n), n * (max(fail, base) + rate)
end

return cost
