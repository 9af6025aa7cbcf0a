-- The loaded game's windows: which can show an address or an offset, whatever is switched in just now.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local raw = import("machine.raw")
local tasks = import("runtime.tasks")

interrupts.allow()

---A console's window, with the region that it shows in this game.
---@class BoundWindow: Window
---@field memory Region
---@field count integer
---@field stride integer
---@field span integer what it shows before that repeats

local windows = {}

---@type Game?, BoundWindow[], Probe
local bound_for, bound, probe = nil, {}, nil

---@param game Game
---@return Probe
local function make_probe(game)
  local sizes, rom, bus = {}, game.regions.rom, game.bus
  for name, region in pairs(game.regions) do sizes[name] = region.size end
  return {
    sizes = sizes,
    rom = function(offset) return rom and offset < rom.size and raw.read(rom, offset, 1):byte() or nil end,
    peek = function(address) return bus and raw.read(bus, address, 1):byte() end,
    bank = function(name) return host.adapter.bank and tasks.on_host(host.adapter.bank, name) end,
  }
end

---@return BoundWindow[]
function windows.all()
  local game = host.loaded
  if game == bound_for and game then return bound end
  local asked, list = make_probe(host.game()), {}
  for _, window in ipairs(host.game().console.windows(asked)) do
    ---@cast window BoundWindow
    window.memory = window.io and { name = window.name or ("io " .. window.first), size = window.io, is_io = true }
      or host.game().regions[window.region]
    if window.memory and window.size > 0 then
      window.count, window.stride = window.count or 1, window.stride or window.size
      window.span, list[#list + 1] = math.min(window.size, window.memory.size), window
    end
  end
  bound_for, bound, probe = game, list, asked
  return bound
end

---@return Probe
function windows.probe()
  windows.all()
  return probe
end

---@param window BoundWindow
---@param address integer
---@return integer? inner how far into the window it lies, if it does
---@return integer turn which recurrence of the window that is
function windows.within(window, address)
  local distance = address - window.first
  local turn, inner = distance // window.stride, distance % window.stride
  return distance >= 0 and turn < window.count and inner < window.size and inner or nil, turn
end

---Only a size that is a power of two repeats in a way that all boards share.
---@param region Region
---@param offset integer
---@return integer?
function windows.wrap(region, offset)
  local size = region.size
  return offset < size and offset or size & size - 1 == 0 and offset & size - 1 or nil
end

---@param window BoundWindow a fixed one
---@param inner integer
---@param turn integer
---@return integer?
function windows.offset(window, inner, turn)
  return windows.wrap(window.memory, (window.offset or 0) + turn * (window.step or 0) + inner)
end

---The size of the pieces that a switched window shows; the window itself may be cut short.
---@param window BoundWindow
---@return integer
function windows.piece(window)
  return window.size & window.size - 1 == 0 and window.span or window.bank
end

-- Of the many repeats of a small memory, code uses the first, the next and the last.
local MOST_REPEATS = 4

---@param window BoundWindow
---@param turn integer
---@param offset integer
---@param found fun(address: integer, window: BoundWindow)
local function each_inner(window, turn, offset, found)
  local start, size = window.first + turn * window.stride, window.memory.size
  local inner = offset - (window.offset or 0) - turn * (window.step or 0)
  local repeats = size & size - 1 == 0
  if window.bank then
    inner = offset // window.bank >= (window.lowest or 0) and offset % windows.piece(window) or -1
  elseif repeats then
    inner = inner % size
  end
  local last = inner >= 0 and inner < window.size and (repeats and (window.size - 1 - inner) // size or 0) or -1
  for nth = 0, math.min(last, last < MOST_REPEATS and last or 1) do found(start + inner + nth * size, window) end
  if last >= MOST_REPEATS then found(start + inner + last * size, window) end
end

---Each address at which an offset shows, or can be made to; the usual one first.
---@param region Region
---@param offset integer
---@param found fun(address: integer, window: BoundWindow)
---@param turns? integer at most so many of each window, for a caller that wants no mirrors
function windows.each_address(region, offset, found, turns)
  for _, window in ipairs(windows.all()) do
    local count = window.memory.name == region.name and window.count or 0
    if turns and not (window.step or window.bank) then count = math.min(count, turns) end
    for turn = 0, count - 1 do each_inner(window, turn, offset, found) end
  end
end

return windows
