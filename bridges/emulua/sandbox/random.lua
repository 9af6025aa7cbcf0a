-- `math.random` for snippets: Lua 5.4's own generator, xoshiro256**, number for number. Lua's cannot be read
-- out for a checkpoint, and other scripts in the emulator draw from it too.

local import = ...
local workspace = import("runtime.workspace")

local random = {}

---@return integer
local function draw()
  local state = workspace.random
  local a, b, c, d = state[1], state[2], state[3] ~ state[1], state[4] ~ state[2]
  state[1], state[2], state[3], state[4] = a ~ d, b ~ c, c ~ b << 17, d << 45 | d >> 19
  b = b * 5
  return (b << 7 | b >> 57) * 9
end

---@param value any
---@param position integer
---@param name string
---@return integer
local function integer(value, position, name)
  local number = tonumber(value)
  return number and math.tointeger(number) or error(("bad argument #%d to '%s' (%s)"):format(position, name,
    number and "number has no integer representation" or "number expected, got " .. type(value)), 3)
end

---@param low? integer
---@param high? integer
---@return number
function random.random(low, high, ...)
  local drawn = draw()
  if low == nil and high == nil then return (drawn >> 11) * 0x1p-53 end
  if select("#", ...) > 0 then error("wrong number of arguments", 2) end
  low = integer(low, 1, "random")
  if high == nil and low == 0 then return drawn end
  if high == nil then low, high = 1, low else high = integer(high, 2, "random") end
  if low > high then error("bad argument #2 to 'random' (interval is empty)", 2) end
  local span = high - low
  local mask = span | span >> 1
  mask = mask | mask >> 2
  mask = mask | mask >> 4
  mask = mask | mask >> 8
  mask = mask | mask >> 16
  mask = mask | mask >> 32
  while math.ult(span, drawn & mask) do drawn = draw() end
  return low + (drawn & mask)
end

---@param first? number
---@param second? integer
---@return integer first
---@return integer second
function random.randomseed(first, second)
  if math.type(first) == "float" then first = math.floor(first) end
  first = first == nil and math.random(0) or integer(first, 1, "randomseed")
  second = integer(second or 0, 2, "randomseed")
  workspace.random = { first, 0xFF, second, 0 }
  for _ = 1, 16 do draw() end
  return first, second
end

return random
