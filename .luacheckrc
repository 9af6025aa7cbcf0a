std = "lua54"
max_line_length = 120
exclude_files = { ".venv", "tests/stored" }

files["scripts/luals-plugin.lua"] = { globals = { "OnSetText" } }
files["bridges/emulua/emulators/mgba"] = { read_globals = { "C", "emu" } }
files["bridges/emulua/emulators/bizhawk"] = { read_globals = { "mainmemory", "memory", "movie", "savestate", "tastudio" } }
files["bridges/mgba.lua"] = {
  read_globals = { "C", "_socket", "callbacks", "console", "emu", "emulua_register", "socket", "system" },
  globals = { "emulua_flat_out" },
}
files["bridges/mesen.lua"] = { read_globals = { "emu" } }
files["bridges/bizhawk.lua"] = {
  read_globals = {
    "client", "console", "emu", "event", "gameinfo", "joypad", "luanet", "memory", "movie", "savestate",
    "tastudio",
  },
}
