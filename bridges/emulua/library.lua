-- The `mcp` table: which module has each function. A module is compiled when it is first used.

local import = ...

local MODULES = {
  ["lib.time"] = "wait wait_until frame hold release reset",
  ["lib.input"] = "press",
  ["lib.memory"] = "read write bytes hexdump regions registers",
  ["lib.states"] = "screenshot save_state load_state",
  ["lib.jobs"] = "on_frame spawn callbacks clear run",
  ["lib.work"] = "save load",
  ["lib.paging"] = "more last",
  ["lib.discovery"] = "info help",
  ["analysis.search"] = "search",
  ["analysis.find"] = "find find_text decode",
  ["analysis.who"] = "who_writes who_reads",
  ["analysis.follow"] = "run_until step trace disassemble",
  ["analysis.coverage"] = "coverage",
  ["analysis.cheats"] = "freeze patch unpatch export_patch",
  ["analysis.symbols"] = "symbols",
}

-- What those modules import that the core does not.
local SUPPORT = [[lib/checkpoint.lua lib/types.lua formats/ips.lua formats/lines.lua formats/symbols.lua formats/tbl.lua
  cpu/arm.lua hints.lua service.lua help/mcp.md]]

local library = {}

---Read every file that is compiled later, while the bridge's folder is sure to be reachable.
---@param kind string the emulator's
function library.read_ahead(kind)
  local text_of = import("boot").text_of
  for module in pairs(MODULES) do text_of(module:gsub("%.", "/") .. ".lua") end
  for name in SUPPORT:gmatch("%S+") do text_of(name) end
  text_of("help/" .. kind .. ".md")
end

---@return table<string, function>
function library.new()
  local mcp = {}
  for module, names in pairs(MODULES) do
    for name in names:gmatch("%S+") do
      local fn
      mcp[name] = function(...)
        if rawequal(..., mcp) then error(("write mcp.%s(...), with a dot"):format(name), 0) end
        fn = fn or import(module)[name]
        return fn(...)
      end
    end
  end
  return mcp
end

return library
