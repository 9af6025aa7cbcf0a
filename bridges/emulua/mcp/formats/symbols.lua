-- Reads symbol files: RGBDS and WLA .sym, ld65's VICE labels and Mesen's .mlb.

local import = ...
local interrupts = import("base.interrupts")
local lines = import("mcp.formats.lines")

interrupts.allow()

local symbols = {}

---@class Symbol
---@field name string
---@field address integer on the CPU's bus, or an offset into `space` if there is one
---@field bank integer?
---@field space string? a region's name

---Reads one line, and returns nothing if it is well formed but names nothing that scripts can reach.
---@alias SymbolReader fun(number: integer, line: string): Symbol?

local function hex(number, line, digits)
  if #digits > 8 then lines.fail(number, line, "a number is too long; write at most 8 hex digits") end
  return tonumber(digits, 16)
end

local function ends_at(line, position)
  local rest = line:find("[^ \t]", position)
  return not rest or line:sub(rest, rest) == ";"
end

-- RGBDS and WLA -----------------------------------------------------------------------------------------

-- no$gmb and no$gba mark code and data with these, and with ".byt:0010" and the like, in place of a name.
local MARKERS = { [".arm"] = true, [".thumb"] = true, [".code"] = true, [".pool"] = true }

---@type SymbolReader
local function read_sym(number, line)
  local bank, start = line:match("^(%x+):()")
  local address, name, stop = line:match("^(%x+)[ \t]+([^ \t;]+)()", start)
  if address and not ends_at(line, stop) then
    -- The GBA decompilations put objdump's scope and size first: "02000000 g 0001c000 gHeap".
    name, stop = line:match("^%x+[ \t]+%a[ \t]+%x+[ \t]+([^ \t;]+)()")
  end
  if not (name and ends_at(line, stop)) then
    if line:find("^[Bb][Oo][Oo][Tt]:%x+[ \t]") then return nil end -- RGBDS's bank for the boot ROM
    lines.fail(number, line, 'write a hex address and a name, as in "01:4A20 name", or ";" before a comment')
  end
  if MARKERS[name] or name:find("^%.%a+:%x+$") then return nil end
  return { name = name, address = hex(number, line, address), bank = bank and hex(number, line, bank) }
end

-- ld65 --------------------------------------------------------------------------------------------------

---@type SymbolReader
local function read_vice(number, line)
  local start = line:match("^[Aa][Ll][ \t]+[Cc]:()") or line:match("^[Aa][Ll][ \t]+()")
  local address, name, stop = line:match("^(%x+)[ \t]+%.?([^ \t;]+)()", start)
  if not (start and name and name ~= "." and ends_at(line, stop)) then
    lines.fail(number, line, 'write an ld65 label, as in "al 00C0A2 .name", or ";" before a comment')
  end
  return { name = name, address = hex(number, line, address) }
end

-- Mesen -------------------------------------------------------------------------------------------------

-- The names in capitals are from Mesen 1 and Mesen-S, and the rest are Mesen 2's MemoryType.
local MEMORIES = {
  rom = "P PRG GBPRG NesPrgRom SnesPrgRom GbPrgRom GbaPrgRom",
  sram = "S W SAVE GBSRAM NesSaveRam NesWorkRam SnesSaveRam GbCartRam GbaSaveRam",
  ram = "R NesInternalRam",
  wram = "WORK GBWRAM SnesWorkRam GbWorkRam",
  hram = "GBHRAM GbHighRam",
  ewram = "GbaExtWorkRam",
  iwram = "GbaIntWorkRam",
  bus = "G REG GBREG NesMemory SnesMemory SnesRegister GameboyMemory GbaMemory",
  -- Listed so that a misspelt memory is an error, not a label that goes missing.
  other = [[
    IRAM SPCRAM SPCROM PSRAM MPACK DSPPRG GBBOOT SpcMemory Sa1Memory NecDspMemory GsuMemory Cx4Memory
    St018Memory SnesVideoRam SnesSpriteRam SnesCgRam SpcRam SpcRom SpcDspRegisters DspProgramRom DspDataRom
    DspDataRam Sa1InternalRam GsuWorkRam Cx4DataRam BsxPsRam BsxMemoryPack St018PrgRom St018DataRom
    St018WorkRam SufamiTurboFirmware SufamiTurboSecondCart SufamiTurboSecondCartRam GbBootRom GbVideoRam
    GbSpriteRam GbBgPaletteRam GbObjPaletteRam NesPpuMemory NesNametableRam NesMapperRam NesSpriteRam
    NesSecondarySpriteRam NesPaletteRam NesChrRam NesChrRom GbaBootRom GbaVideoRam GbaSpriteRam GbaPaletteRam
  ]],
}
local SPACES = {}
for space, names in pairs(MEMORIES) do
  for name in names:gmatch("%w+") do SPACES[name:lower()] = space end
end

---@type SymbolReader
local function read_mlb(number, line)
  local memory, address, start = line:match("^(%a%w*):(%x+)()")
  local name_start = start and (line:match("^:()", start) or line:match("^%-%x+:()", start))
  local name, stop = line:match("^[ \t]*([^ \t:;]*)()", name_start)
  if not (name_start and (ends_at(line, stop) or line:find("^[ \t]*:", stop))) then
    lines.fail(number, line, 'write a Mesen label, as in "NesPrgRom:01A0:name:comment"')
  end
  local space = SPACES[memory:lower()]
  if not space then
    lines.fail(number, line, "its memory is unknown; use one of the NES, SNES, GB or GBA, such as NesPrgRom")
  end
  if space == "other" or name == "" then return nil end
  return { name = name, address = hex(number, line, address), space = space ~= "bus" and space or nil }
end

-- Interface ---------------------------------------------------------------------------------------------

---@return SymbolReader
local function reader_for(first_line)
  if first_line:find("^[Aa][Ll][ \t]") then return read_vice end
  return first_line:find("^%a%w*:[%x-]+:") and read_mlb or read_sym
end

---Tells the format from the first symbol, and raises on any line that does not fit it.
---@param text string
---@return Symbol[] symbols in the file's order
function symbols.parse(text)
  local found, in_labels, read = {}, true, nil
  for number, line in lines.each(text) do
    local section, stop = line:match("^%[([^%]]*)%]()") -- only WLA has sections
    if section and ends_at(line, stop) then
      in_labels = section:lower() == "labels"
    elseif in_labels and line:sub(1, 1) ~= ";" then
      read = read or reader_for(line)
      local symbol = read(number, line)
      if symbol then
        lines.check_utf8(number, line, symbol.name)
        found[#found + 1] = symbol
      end
    end
  end
  return found
end

return symbols
