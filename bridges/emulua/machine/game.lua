-- Makes the loaded game out of what its adapter and its console's file say.

local import = ...
local host = import("base.host")
local consoles = import("consoles.index")

local game = {}

-- A game is described anew at times, and places that were made before must still mean its regions.
local SAME_BY_NAME = { __eq = function(one, other) return one.name == other.name end }

---@param console Console
---@param memories table<string, Region>
---@return table<string, Region>
local function listed_regions(console, memories)
  local regions = {}
  for name, aliases in pairs(console.regions) do
    for alias in (name .. "|" .. aliases):gmatch("[^|]+") do regions[name] = regions[name] or memories[alias] end
  end
  if console.id then return regions end
  for name, memory in pairs(memories) do
    regions[name] = memory
    if memory.is_rom and (name:find("PrgRom$") or name == "ROM") then regions.rom = memory end
  end
  return regions
end

---@return Game
local function describe()
  local loaded = host.adapter.game() --[[@as Game]]
  local console = consoles.find(loaded.system)
  loaded.console, loaded.system, loaded.lacks = console, console.id or loaded.system, loaded.lacks or {}
  loaded.regions, loaded.batteries, loaded.by_handle = listed_regions(console, loaded.memories), {}, {}
  for _, named in ipairs({ loaded.memories, loaded.regions, { rom = loaded.regions.rom } }) do
    for name, region in pairs(named) do
      region.name, loaded.by_handle[region.handle] = name, setmetatable(region, SAME_BY_NAME)
    end
  end
  for _, name in ipairs(console.work or {}) do
    if loaded.regions[name] then loaded.regions[name].is_work = true end
  end
  for _, region in pairs(loaded.by_handle) do
    if region.battery then table.insert(loaded.batteries, region) end
  end
  table.sort(loaded.batteries, function(a, b) return a.name < b.name end)
  if loaded.bus then loaded.by_handle[loaded.bus.handle] = loaded.bus end
  return loaded
end

---Ask about the same game again: some show what save memory they have only by using it.
function game.review()
  host.loaded = describe()
end

local game_id

---Notice a new game, or new facts about the present one.
---@return boolean changed
function game.refresh()
  local id = host.adapter.game_id()
  if id == game_id then return false end
  local before, loaded = host.loaded, id and describe() or nil
  game_id, host.loaded = id, loaded
  if not (before and loaded and before.rom_hash == loaded.rom_hash) then host.announce_game() end
  return true
end

return game
