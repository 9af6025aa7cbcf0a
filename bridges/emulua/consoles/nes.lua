-- The NES and the Famicom.

local import = ...

local INES_HEADER, TRAINER = 16, 512

---@type Console
return {
  id = "NES",
  cpu = import("cpu.m6502"),
  regions = { ram = "RAM|nesInternalRam", sram = "Battery RAM|WRAM|nesSaveRam|nesWorkRam", rom = "PRG ROM|nesPrgRom",
    chr = "CHR VROM|VRAM|CHR|nesChrRom|nesChrRam", vram = "CIRAM (nametables)|nesNametableRam",
    oam = "OAM|nesSpriteRam", palette = "PALRAM|nesPaletteRam" },
  video = { tiles = "chr", depth = 2 },
  rom_bank = 0x4000,
  work = { "ram", "sram" },
  areas = function(machine)
    local list, size = {
      { first = 0x0000, size = 0x2000, region = "ram" },
      { first = 0x2000, size = 0x2000, io = 8 },
      { first = 0x4000, size = 0x20, io = 0x20 },
      { first = 0x6000, size = 0x2000, region = "sram", bank = 0x2000, closable = true },
      { first = 0x8000, size = 0x2000, region = "rom", bank = 0x4000, count = 4, stride = 0x2000 },
      { first = 0x6000, size = 0x2000, region = "rom", bank = 0x2000 },
    }, machine.sizes.rom
    if size == 0x4000 then -- It shows twice, and its code is written for the half in which it starts.
      local own = machine.rom(size - 3) & 0x40 == 0 and 0x8000 or 0xC000
      list[5], list[6] = { first = own, size = size, region = "rom" },
        { first = own ~ 0x4000, size = size, region = "rom" }
    end
    return list
  end,
  -- Assemblers count banks in the size that the mapper switches, which their files do not state.
  bank_size = function(symbols, rom_size)
    local halves, size = {}, 0x4000
    for _, symbol in ipairs(symbols) do
      if symbol.bank and symbol.address >= 0x8000 then
        if symbol.bank * 0x4000 >= rom_size then return 0x2000 end
        local half = symbol.address & 0x4000
        if (halves[symbol.bank] or half) ~= half then size = 0x8000 end
        halves[symbol.bank] = half
      end
    end
    return size
  end,
  header = function(start)
    return INES_HEADER + (start and start:find("^NES\x1A...") and start:byte(7) & 4 ~= 0 and TRAINER or 0)
  end,
  read_only = { { 0x2002, 0x2002 }, { 0x4018, 0x401F } },
  file_order = { "rom", "chr" },
  transfers = {
    { name = "OAM DMA", register = 0x4014, first = 0x2004, last = 0x2004,
      copies = function(page) return { { from = page << 8, to = 0x2004, to_step = 0, length = 0x100 } } end },
  },
  ports = { chr = "PPUDATA", vram = "PPUDATA", palette = "PPUDATA", oam = "OAMDATA" },
  quiet = { { 0x2000, 0 } },
  stays = function(address, offset, rom_size)
    return rom_size <= 0x8000 or address >= 0xC000 and rom_size - offset == 0x10000 - address
  end,
}
