-- The video registers that no bus shows. Only the core's own objects have them.

local import = ...
local host = import("base.host")
local adapter = import("emulators.bizhawk.adapter")
local core = import("emulators.bizhawk.core")

local PAGE = 0x400

---@param page integer of the PPU's bus
---@param content string of the region behind it
---@param usual integer the offset that is tried first
---@return integer offset
local function recognise(page, content, usual)
  local shown = adapter.read("PPU Bus", page * PAGE, PAGE)
  for at = usual, usual + #content - 1, PAGE do
    if content:sub(at % #content + 1, at % #content + PAGE) == shown then return at % #content end
  end
  return usual % #content
end

---@param emulator any
---@return table
local function of_neshawk(emulator)
  local ppu, regions, pages = emulator.ppu, host.game().regions, {}
  local patterns, names = adapter.read(regions.chr.handle, 0, regions.chr.size),
    adapter.read(regions.vram.handle, 0, regions.vram.size)
  for page = 0, 11 do
    pages[page + 1] = recognise(page, page < 8 and patterns or names, page % 8 > 0 and pages[page] + PAGE or 0)
  end
  local t = ppu.ppur
  return { control = ppu.reg_2000.Value, mask = ppu.reg_2001.Value, fine_x = t.fh, pages = pages,
    address = t._fv << 12 | t._v << 11 | t._h << 10 | t._vt << 5 | t._ht }
end

---@param emulator any
---@return table
local function of_bsnes(emulator)
  local screen = emulator:CreateGraphicsDecoder():ScanScreenInfo()
  local backgrounds, main, sub = {}, screen.OBJ_MainEnabled and 0x10 or 0, screen.OBJ_SubEnabled and 0x10 or 0
  for index = 1, 4 do
    local layer, bit = screen.BG["BG" .. index], 1 << index - 1
    backgrounds[index] = { map = layer.ScreenAddr, tiles = layer.TiledataAddr, size = layer.SCSIZE,
      large = layer.TILESIZE == 1, x = layer.HOFS, y = layer.VOFS }
    main, sub = main | (layer.MainEnabled and bit or 0), sub | (layer.SubEnabled and bit or 0)
  end
  return { mode = screen.Mode, bg3_in_front = screen.Mode1_BG3_Priority, backgrounds = backgrounds, main = main,
    sub = sub, adds_sub = screen.CGWSEL_AddSubMode == 1, overscan = screen.SETINI_Overscan,
    sprite_size = screen.OBSEL_Size, sprite_tiles = { screen.OBJTable0Addr, screen.OBJTable1Addr },
    matrix = { screen.M7A, screen.M7B, screen.M7C, screen.M7D, screen.M7X, screen.M7Y, screen.M7HOFS, screen.M7VOFS } }
end

-- After the length that BizHawk writes, this is where mGBA's state has the registers as they were written.
local IO_IN_STATE, IO_BYTES = 4 + 0x400, 0x4C

---@param emulator any
---@return string
local function of_mgba(emulator)
  local stream, bytes = luanet.import_type("System.IO.MemoryStream")(), {}
  local writer = luanet.import_type("System.IO.BinaryWriter")(stream)
  -- Called by its name, it fails from the second time on: NLua has it mixed up with an extension method.
  luanet.get_method_bysig(emulator, "SaveStateBinary", "System.IO.BinaryWriter")(writer)
  stream.Position = IO_IN_STATE
  for index = 1, IO_BYTES do bytes[index] = stream:ReadByte() end
  stream:Dispose()
  return string.char(table.unpack(bytes))
end

local READERS = { MGBAHawk = of_mgba, NES = of_neshawk, BsnesCore = of_bsnes, LibsnesCore = of_bsnes }

function adapter.video()
  if core.in_color and not host.game().regions.palette then return { hidden = true } end
  local read = READERS[host.game().core]
  return read and { registers = read(core.window().Emulator) }
end

return true
