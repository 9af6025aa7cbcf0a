-- What Mesen is called. The other files here add to this table.

local import = ...

-- The launcher says so, when it has started the test runner.
local windowless = os.getenv("EMULUA_WINDOWLESS") == "1"

---@type Adapter
local adapter = {
  kind = "mesen",
  name = "Mesen",
  version = emu.getCpuState and "2.2" or "2.1",
  frame_event = "endFrame",
  stands_still = true,
  states_need = "instruction",
  hooks_match_start = true,
  windowless = windowless,
  state_every = windowless and 60 or nil,
  window_spins = not windowless,
  sockets = import("link.luasocket") or nil,
  hints = {
    { "field 'cpu'", 'Mesen 2\'s emu.getState() is flat: write state["cpu.pc"], or use mcp.registers()' },
    { "field 'ppu'", 'Mesen 2\'s emu.getState() is flat: write state["ppu.scanline"]' },
    { "field 'memCallbackType'", "that is Mesen 1's name; use emu.callbackType.read, .write or .exec" },
    { "exec.-callback.*Savestate", "mcp.save_state and mcp.load_state work from any snippet" },
    { "too %a+ parameters.*\n.*emu:", "Mesen's functions take a dot, as in emu.read(address, memType)" },
  },
}

function adapter.log(lines)
  for _, line in ipairs(lines) do emu.log(line) end
end

return adapter
