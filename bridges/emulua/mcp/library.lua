-- The `mcp` table: which module has each function. A module is compiled when it is first used.

local import = ...

local MODULES = {
  ["mcp.time"] = "wait wait_until frame hold release reset",
  ["mcp.input"] = "press",
  ["mcp.memory"] = "read write bytes hexdump regions registers",
  ["mcp.states"] = "screenshot save_state load_state",
  ["mcp.callbacks"] = "on_frame spawn callbacks clear run",
  ["mcp.files"] = "save load",
  ["mcp.replies.paging"] = "more last",
  ["mcp.replies"] = "info help",
  ["mcp.search"] = "search",
  ["mcp.text"] = "find find_text decode",
  ["mcp.code.who"] = "who_writes who_reads",
  ["mcp.code"] = "run_until step trace disassemble",
  ["mcp.code.coverage"] = "coverage",
  ["mcp.cheats"] = "freeze patch unpatch export_patch",
  ["mcp.symbols"] = "symbols",
}

-- What those modules import that the core does not.
local SUPPORT = [[mcp/time/checkpoint.lua values/types.lua machine/ips.lua mcp/formats/lines.lua
  mcp/formats/symbols.lua mcp/formats/tbl.lua
  cpu/arm.lua core/hints.lua core/commands.lua help/mcp.md]]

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
