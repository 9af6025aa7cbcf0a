-- The video registers that no bus shows. `emu.getState` has them all.

local import = ...
local adapter = import("emulators.mesen.adapter")
local memories = import("emulators.mesen.memories")

---@param state table
---@param prefix string
---@param bits table<string, integer>
---@return integer
local function flags(state, prefix, bits)
  local value = 0
  for name, bit in pairs(bits) do
    if state[prefix .. name] and state[prefix .. name] ~= 0 then value = value | bit end
  end
  return value
end

---@type table<string, fun(state: table): string|table>
local READERS = {}

function READERS.Nes(state)
  local pages = {}
  for page = 0, 11 do
    pages[page + 1] = (emu.convertAddress(page * 0x400, emu.memType.nesPpuMemory) or { address = 0 }).address
  end
  return { pages = pages, address = state["ppu.tmpVideoRamAddr"], fine_x = state["ppu.xScroll"],
    control = flags(state, "ppu.control.",
      { largeSprites = 0x20, backgroundPatternAddr = 0x10, spritePatternAddr = 8 }),
    mask = flags(state, "ppu.mask.",
      { spritesEnabled = 0x10, backgroundEnabled = 8, spriteMask = 4, backgroundMask = 2, grayscale = 1 }) }
end

function READERS.Snes(state)
  local backgrounds, matrix, first = {}, {}, state["ppu.oamBaseAddress"]
  for index = 0, 3 do
    local layer = ("ppu.layers[%d]."):format(index)
    backgrounds[index + 1] = { map = state[layer .. "tilemapAddress"] * 2, tiles = state[layer .. "chrAddress"] * 2,
      size = flags(state, layer, { doubleWidth = 1, doubleHeight = 2 }), large = state[layer .. "largeTiles"],
      x = state[layer .. "hscroll"], y = state[layer .. "vscroll"] }
  end
  for name in ("matrix[0] matrix[1] matrix[2] matrix[3] centerX centerY hscroll vscroll"):gmatch("%S+") do
    matrix[#matrix + 1] = state["ppu.mode7." .. name]
  end
  return { mode = state["ppu.bgMode"], bg3_in_front = state["ppu.mode1Bg3Priority"], backgrounds = backgrounds,
    main = state["ppu.mainScreenLayers"], sub = state["ppu.subScreenLayers"], matrix = matrix,
    adds_sub = state["ppu.colorMathAddSubscreen"], overscan = state["ppu.overscanMode"],
    sprite_size = state["ppu.oamMode"], sprite_tiles = { first * 2, (first + state["ppu.oamAddressOffset"]) * 2 } }
end

function READERS.Gba(state)
  local parts = {}
  ---Add the fields with these names, for each number up to `last`.
  ---@param layout string of one field
  ---@param last integer
  ---@param names string
  local function add(layout, last, names)
    for index = 0, last do
      for name in names:gsub("#", index):gmatch("%S+") do
        parts[#parts + 1] = layout:pack((state["ppu." .. name] or 0) & (1 << 8 * layout:packsize()) - 1)
      end
    end
  end
  add("B", 0, "control control2 - - - - - -")
  add("<I2", 3, "bgLayers[#].control")
  add("<I2", 3, "bgLayers[#].scrollX bgLayers[#].scrollY")
  for index = 0, 1 do
    add("<I2", 3, ("transform[%d].matrix[#]"):format(index))
    add("<I4", 0, ("transform[%d].originX transform[%d].originY"):format(index, index))
  end
  add("B", 1, "window[#].rightX window[#].leftX")
  add("B", 1, "window[#].bottomY window[#].topY")
  add("B", 0, "window0Control window1Control outWindowControl objWindowControl")
  return table.concat(parts)
end

function adapter.video()
  local read = READERS[memories.console_type]
  return read and { registers = read(emu.getState()) }
end

return true
