-- `mcp`: sprites, layers and palettes, and what draws a pixel.

local import = ...
local host = import("base.host")
local image = import("machine.image")
local places = import("machine.places")
local video = import("machine.video")
local answers = import("mcp.graphics.answers")
local writer_of = import("mcp.graphics.writer")
local check = import("values.check")
local marks = import("values.marks")

local graphics = { tiles = import("mcp.graphics.tiles") }

---@param row table
---@param hidden string names, with spaces between
---@return table
local function without(row, hidden)
  local brief = {}
  for key, value in pairs(row) do brief[key] = value end
  for key in hidden:gmatch("%S+") do brief[key] = nil end
  return brief
end

---@param hit table
---@param usual_depth integer
---@return table
local function brief_hit(hit, usual_depth)
  return without(hit, "rank first_color offsets columns stride" .. (hit.depth == usual_depth and " depth" or "")
    .. (hit.width == 8 and hit.height == 8 and " width height" or "")
    .. (hit.width and hit.rom_offset and " place" or ""))
end

---Have a hit mean its tile: in the ROM if it lies there.
---@param hit table
local function adopt(hit)
  local depth = video.facts().depth
  marks.briefs[hit] = function() return brief_hit(hit, depth) end
  if not hit.place then return end
  local place = places.of(hit.place, 1)
  local start = image.start_of(place.region.name)
  hit.rom_offset = start and start + place.offset or hit.rom_offset
  places.attach(hit, not start and hit.rom_offset and places.of(hit.rom_offset, 1, "rom") or place)
end

---@return table[]
---@return string? note
function graphics.sprites()
  local rows, note = answers.ask("sprites", { video = video.require(), rom = answers.rom(video.facts().tiles) })
  for _, row in ipairs(rows) do adopt(row) end
  return answers.give(rows, note)
end

---@param map table
---@return table
local function brief_map(map)
  local brief = without(map, "offsets palettes first_colors flips ranks entries")
  for row = 1, #map do brief[row] = nil end
  return brief
end

---@param layer? string|integer
---@return table map
---@return string? note
function graphics.tilemap(layer)
  if layer ~= nil and type(layer) ~= "string" then layer = check.integer(layer, "the layer, if not a name,", 0) end
  local map, note = answers.ask("tilemap", { video = video.require(), layer = layer })
  for name, grid in pairs(map.cells or {}) do
    if name == "tiles" then table.move(grid, 1, #grid, 1, map) else map[name] = grid end
  end
  map.cells, marks.briefs[map] = nil, brief_map
  return answers.give(map, note)
end

---@param rows table[]
---@return table[]
local function brief_palettes(rows)
  local brief = {}
  for _, row in ipairs(rows) do brief[#brief + 1] = row.on_screen and without(row, "colors on_screen") or nil end
  brief.not_on_screen = #rows > #brief and #rows - #brief or nil
  return brief
end

---@return table[]
function graphics.palette()
  local rows = answers.ask("palette", { video = video.require() })
  for _, row in ipairs(rows) do
    marks.as_hex(row.colors)
    if row.place and host.game().regions.palette then places.attach(row, places.of(row.place, 1)) end
  end
  marks.briefs[rows] = brief_palettes
  return rows
end

---@param x integer
---@param y integer
---@return table hit
---@return string? note
function graphics.what_draws(x, y)
  local hit, note, answer = answers.ask("what_draws", { x = check.integer(x, "x", 0), y = check.integer(y, "y", 0),
    video = video.require(), rom = answers.rom(video.facts().tiles) })
  adopt(hit)
  if hit.place and not hit.rom_offset then
    local advice = "the tile is too plain to be told apart in the ROM; ask at another"
    if not answer.plain then hit.written_by, advice = writer_of(hit.place, (hit.depth or 1) * 8) end
    note = (note and note .. "; " or "") .. advice
  end
  return answers.give(hit, note)
end

return graphics
