-- Gathers all that a frame is drawn from, for the client to make sense of: emulua/services/graphics.

local import = ...
local host = import("base.host")
local raw = import("machine.raw")
local machine = import("machine.state")
local tasks = import("runtime.tasks")
local msgpack = import("values.msgpack")

local video = {}

local MEMORIES = { "vram", "oam", "palette", "chr" }

---@return VideoFacts
function video.facts()
  local game = host.game()
  return game.console.video
    or error(("emulua knows the graphics of the NES, SNES, Game Boy and GBA, and not of the %s"):format(game.system), 0)
end

---@return table? video nil if the emulator hides the registers
function video.gather()
  local game, span, given = host.game(), video.facts().registers, host.adapter.video
  local shown = given and tasks.on_host(given) or {}
  local registers, memories = shown.registers or span and game.bus and raw.read(game.bus, span[1], span[2]), {}
  if not registers or shown.hidden then return nil end
  for _, name in ipairs(MEMORIES) do
    local region = game.regions[name]
    memories[name] = msgpack.bytes(shown[name] or region and raw.read(region, 0, region.size))
  end
  return { system = game.system, memories = memories, screenshot = msgpack.bytes(machine.picture()),
    registers = type(registers) == "string" and msgpack.bytes(registers) or registers }
end

---@return table video
function video.require()
  return video.gather() or error(("this core hides the %s's video registers, so only mcp.tiles works; Mesen shows"
    .. " them, and so do the cores that docs/graphics.md names"):format(host.game().system), 0)
end

return video
