-- `mcp`: cheat codes. A code for the ROM becomes a patch, and one for RAM a freeze.

local import = ...
local host = import("base.host")
local access = import("machine.access")
local areas = import("machine.areas")
local freezes = import("machine.freezes")
local image = import("machine.image")
local map = import("machine.map")
local places = import("machine.places")
local patching = import("mcp.cheats.patching")
local data = import("mcp.memory.data")
local changes = import("runtime.changes")
local output = import("runtime.output")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local check = import("values.check")
local msgpack = import("values.msgpack")

local codes = {}

local MOST_BYTES = 64

---What one code does; emulua/services/cheats.py describes the fields.
---@class Effect
---@field code string
---@field address integer
---@field data string
---@field compare? integer
---@field region? string
---@field offset? integer
---@field offsets? integer[]
---@field fixed? integer

---@param code string
---@return {name: string, effects: Effect[]}
local function decode(code)
  local rom = host.game().regions.rom
  return services.ask("decode_cheat", { system = host.game().system, code = code,
    cartridge = { rom_size = rom and rom.size or 0, header = msgpack.bytes((select(2, image.header()))) } })
end

---A Game Genie answers for every bank that comes to its address.
---@param effect Effect
---@return integer[]? offsets in the ROM that it changes; nil for a code that is not for the ROM
local function offsets_of(effect)
  local region, shown = map.behind(effect.address)
  if not (effect.offsets or region and region.is_rom) then return nil end
  local rom, candidates, offsets, seen = places.region("rom"), effect.offsets or {}, {}, {}
  shown = region == rom and shown or nil
  if effect.fixed and (shown or effect.fixed) == effect.fixed then candidates = { effect.fixed } end
  for _, offset in ipairs(table.move(candidates, 1, #candidates, shown and 2 or 1, { shown })) do
    local fits = not seen[offset] and (not effect.compare or image.original(rom, offset) == effect.compare)
    offsets[#offsets + 1], seen[offset] = fits and offset or nil, true
  end
  return offsets
end

---@param effect Effect
---@return Frozen
local function frozen_by(effect)
  local place = places.of(effect.offset or effect.address, #effect.data, effect.region)
  local region, offset = places.behind(place)
  if effect.compare or not (region or areas.at(effect.address)) then
    error(("%s is for 0x%X, where this game has no %s; is it mistyped, encrypted, or for another game?")
      :format(effect.code, effect.address, effect.compare and "ROM" or "RAM"), 0)
  end
  access.read(place, #effect.data) -- What cannot be reached is refused before any code has been applied.
  -- Without a bank, a device writes to whichever is there.
  local by_region = region and (effect.region or not map.has_banks(effect.address))
  return { region = by_region and region.name or nil, offset = by_region and offset or effect.address,
    data = effect.data }
end

---@param code string|string[]
---@param label? string
---@return string label
function codes.cheat(code, label)
  if type(code) == "table" then code = table.concat(code, "+") end
  local cheat = decode(check.type(code, "the code", "string"))
  label = check.type(label or cheat.name, "the label", "string")
  local pieces, frozen = {}, {}
  changes.before(true) -- The banks may be others by the next instruction.
  for _, effect in ipairs(cheat.effects) do
    local offsets = offsets_of(effect)
    if offsets and not offsets[1] then
      error(("%s is for another version of the game: no bank has 0x%02X at 0x%04X")
        :format(effect.code, effect.compare or 0, effect.address), 0)
    end
    for _, offset in ipairs(offsets or {}) do
      pieces[#pieces + 1] = { region = places.region("rom"), offset = offset, data = effect.data }
    end
    frozen[#frozen + 1] = not offsets and frozen_by(effect) or nil
  end
  tasks.atomic(function()
    if pieces[1] then patching.apply_together(pieces, label) end
    for _, each in ipairs(frozen) do
      access.write(places.of(each.offset, #each.data, each.region), each.data)
      freezes.keep(each, label)
    end
  end)
  return label
end

---@param place Place
---@param value integer
---@return table target as emulua/services/cheats.py takes it
local function target_of(place, value)
  local region, offset = places.behind(place)
  local doubt, address = places.doubt(place), places.address(place)
  if doubt then error(doubt, 0) end
  local area = areas.at(address)
  if area and area.io then error(("0x%X is a hardware register, which no code can hold"):format(address), 0) end
  if area and area.bank and not offset then
    error(('this core does not tell which bank is at 0x%X; name one, as in "01:%04X"'):format(address, address), 0)
  end
  local banked = region and area and area.bank and region.size > (region.is_rom and 0x8000 or area.size)
  return { address = address, value = value, region = region and region.name, offset = offset, banked = banked or false,
    old = region and offset and region.is_rom and image.original(region, offset) or nil }
end

---@param where any
---@param value integer|string|integer[]
---@param type_name? string
---@return string code
function codes.cheat_code(where, value, type_name)
  local bytes, targets = data.bytes_of(value, type_name), {}
  check.integer(#bytes, "the count of bytes in a cheat", 1, MOST_BYTES)
  local place = places.of(where, #bytes)
  for index = 1, #bytes do targets[index] = target_of(places.shift(place, index - 1), bytes:byte(index)) end
  local code = services.ask("encode_cheat", { system = host.game().system, targets = targets })
  for _, effect in ipairs(targets[1].banked and targets[1].old and decode(code).effects or {}) do
    local others = #offsets_of(effect) - 1
    if others > 0 then
      output.notice(("%s also changes %d other bank(s) with the same byte there"):format(effect.code, others))
    end
  end
  return code
end

return codes
