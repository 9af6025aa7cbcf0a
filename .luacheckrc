std = "lua54"
max_line_length = 120
exclude_files = { ".venv", "tests/stored" }

files["scripts/luals-plugin.lua"] = { globals = { "OnSetText" } }

local EMULATORS = {
  mgba = {
    read_globals = {
      "C", "_socket", "callbacks", "console", "emu", "emulua_coast", "emulua_code_log", "emulua_cycles",
      "emulua_gap", "emulua_write_words", "emulua_hit",
      "emulua_mode", "emulua_register", "emulua_rom_offset", "emulua_watch", "emulua_written", "socket", "system",
    },
    globals = { "emulua_flat_out" },
  },
  mesen = { read_globals = { "emu" } },
  bizhawk = {
    read_globals = {
      "client", "console", "emu", "event", "gameinfo", "joypad", "luanet", "mainmemory", "memory", "movie",
      "savestate", "tastudio",
    },
  },
}
for name, options in pairs(EMULATORS) do
  files["bridges/" .. name .. ".lua"], files["bridges/emulua/emulators/" .. name] = options, options
end
