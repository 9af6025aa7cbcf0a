-- The Game Boy's registers, as hardware.inc names them.

---@type Hardware
return {
  prefix = "r",
  width = 1,
  mesen_bus = "GameboyMemory",
  rows = {
    [0xFF00] = "P1 SB SC - DIV TIMA TMA TAC",
    [0xFF0F] = "IF",
    [0xFF10] = "NR10 NR11 NR12 NR13 NR14 - NR21 NR22 NR23 NR24 NR30 NR31 NR32 NR33 NR34",
    [0xFF20] = "NR41 NR42 NR43 NR44 NR50 NR51 NR52",
    [0xFF40] = "LCDC STAT SCY SCX LY LYC DMA BGP OBP0 OBP1 WY WX KEY0 KEY1 - VBK",
    [0xFF51] = "HDMA1 HDMA2 HDMA3 HDMA4 HDMA5 RP",
    [0xFF68] = "BCPS BCPD OCPS OCPD OPRI",
    [0xFF70] = "SVBK",
    [0xFF76] = "PCM12 PCM34",
    [0xFFFF] = "IE",
  },
}
