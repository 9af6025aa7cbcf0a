-- Splits a pattern into items, as lstrlib.c reads it. C finds a mistake only when a match gets that
-- far, so a mistake is an item too, and the last.

local import = ...
local budget = import("sandbox.patterns.budget")

local find, gsub, rep, sub = string.find, string.gsub, string.rep, string.sub

---@class PatternItem
---@field kind "class"|"open"|"close"|"position"|"end"|"balance"|"frontier"|"reference"|"mistake"
---@field text string means the same next to any other item; for a mistake, a pattern with the same one
---@field weight number the steps that one test takes
---@field class? string what the next byte must be
---@field repeats? "*"|"+"|"-"|"?"
---@field capture? integer
---@field sealed? number the steps in which the rest fails on any byte of this class, if it must
---@field once? string a pattern for one test, filled as needed
---@field run? string and for a whole run

local MOST_CAPTURES = 32
local REPEATS = { ["*"] = "*", ["+"] = "+", ["-"] = "-", ["?"] = "?" }

---@param char string
---@return string
local function escaped(char)
  return (gsub(char, "[][^$*+?.()%%-]", "%%%0"))
end

---@param pattern string
---@param at integer of the `[`
---@return string? set
local function set_at(pattern, at)
  local last = at + (sub(pattern, at + 1, at + 1) == "^" and 2 or 1)
  repeat
    if last > #pattern then return nil end
    if last > budget.pattern_bytes then budget.obey_stop() end
    last = last + (sub(pattern, last, last) == "%" and 2 or 1)
  until sub(pattern, last, last) == "]"
  return sub(pattern, at, last)
end

---@param pattern string
---@param at integer
---@param closed boolean[] for each capture so far
---@return string kind
---@return string text
---@return string? class
---@return integer? capture
local function item_at(pattern, at, closed)
  local char, pair = sub(pattern, at, at), sub(pattern, at, at + 1)
  if char == "(" then
    if #closed == MOST_CAPTURES then return "mistake", rep("()", MOST_CAPTURES + 1) end
    closed[#closed + 1] = pair == "()"
    return pair == "()" and "position" or "open", pair == "()" and pair or char, nil, #closed
  elseif char == ")" then
    for capture = #closed, 1, -1 do
      if not closed[capture] then
        closed[capture] = true
        return "close", char, nil, capture
      end
    end
    return "mistake", char
  elseif pair == "$" then
    return "end", pair
  elseif pair == "%b" then
    if at + 3 > #pattern then return "mistake", pair end
    return "balance", sub(pattern, at, at + 3), escaped(sub(pattern, at + 2, at + 2))
  elseif pair == "%f" then
    if sub(pattern, at + 2, at + 2) ~= "[" then return "mistake", pair end
    local set = set_at(pattern, at + 2)
    return set and "frontier" or "mistake", pair .. (set or "["), set
  elseif char == "%" and find(pair, "[0-9]") then
    local capture = tonumber(sub(pair, 2))
    return closed[capture] and "reference" or "mistake", pair, nil, capture
  elseif char == "%" then
    if pair == "%" then return "mistake", pair end
    return "class", pair, pair
  elseif char == "[" then
    local set = set_at(pattern, at)
    return set and "class" or "mistake", set or char, set
  end
  return "class", char, char == "." and char or escaped(char)
end

---@param pattern string without its anchor
---@return PatternItem[] items
---@return boolean[] closed for each capture
return function(pattern)
  local items, closed, at = {}, {}, 1
  while at <= #pattern do
    if at > budget.pattern_bytes then budget.obey_stop() end
    local kind, text, class, capture = item_at(pattern, at, closed)
    local item = { kind = kind, text = text, weight = 1 + #text // 4, class = class, capture = capture }
    items[#items + 1], at = item, at + #text
    if kind == "mistake" then break end
    if kind == "class" then
      item.repeats = REPEATS[sub(pattern, at, at)]
      item.text, at = class .. (item.repeats or ""), item.repeats and at + 1 or at
    end
  end
  return items, closed
end
