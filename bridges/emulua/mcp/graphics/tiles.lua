-- `mcp`: any bytes as tiles.

local import = ...
local host = import("base.host")
local access = import("machine.access")
local image = import("machine.image")
local places = import("machine.places")
local raw = import("machine.raw")
local video = import("machine.video")
local answers = import("mcp.graphics.answers")
local output = import("runtime.output")
local check = import("values.check")
local msgpack = import("values.msgpack")

local USUAL_COUNT, MOST_TILES, COLUMNS, WIDEST = 256, 4096, 16, 64

---@param value any
---@return boolean
local function is_hit(value)
  return type(value) == "table" and value.offsets ~= nil and value.place ~= nil
end

---@param hit table
---@return table group
local function of_hit(hit)
  if not is_hit(hit) then error("a list for mcp.tiles has hits of mcp.sprites or mcp.what_draws", 0) end
  local region, stride, parts = places.of(hit.place, 1).region --[[@as Region]], hit.stride or 1, {}
  for index, offset in ipairs(hit.offsets) do
    local length = hit.depth * 8 * stride
    local bytes = raw.read(region, offset, math.min(length, region.size - offset))
    parts[index] = (bytes .. ("\0"):rep(length - #bytes)):gsub("(.)" .. ("."):rep(stride - 1), "%1")
  end
  return { region = region.name, offsets = hit.offsets, data = msgpack.bytes(table.concat(parts)), stride = stride,
    depth = hit.depth, columns = hit.columns or 1, first_color = hit.first_color,
    spot = hit.sprite and hit.x and { hit.x, hit.y, hit.flip or "" },
    in_rom = image.start_of(region.name), caption = hit.sprite and "sprite " .. hit.sprite or hit.layer }
end

---@param where any
---@param count? integer
---@param options table
---@return table group
local function of_place(where, count, options)
  local shape = is_hit(where) and where or {}
  local depth = check.integer(options.depth or shape.depth or video.facts().depth, "the depth", 1, 8)
  local place, size = places.of(where, depth * 8), depth * 8
  local region, offset = places.behind(place)
  if not (region and offset) then
    error(places.doubt(place) or ("%s is in no memory that holds tiles"):format(places.describe(place)), 0)
  end
  local usual = region.name == video.facts().tiles and 2 * USUAL_COUNT or USUAL_COUNT
  local wanted = math.min(check.integer(count or usual, "the count", 1, MOST_TILES), (region.size - offset) // size)
  if count and wanted < count then output.notice(("%s has only %d more tile(s)"):format(region.name, wanted)) end
  local offsets = {}
  for index = 1, wanted do offsets[index] = offset + (index - 1) * size end
  return { region = region.name, offsets = offsets, depth = depth, first_color = shape.first_color,
    data = msgpack.bytes(access.read({ region = region, offset = offset }, wanted * size)),
    columns = math.min(check.integer(options.columns or COLUMNS, "the columns", 1, WIDEST), wanted),
    in_rom = image.start_of(region.name) }
end

---@param palette any
---@return table? of what it is, and its number
local function palette_of(palette)
  if palette == nil or palette == "grey" or palette == "gray" then return nil end
  if type(palette) == "table" and palette.of then return { palette.of, palette.palette } end
  local number = type(palette) == "string" and palette:lower():match("^%s*sprites?%s*(%d%d?)%s*$")
  if number then return { "sprites", tonumber(number) } end
  return { "background", check.integer(palette, 'the palette, if not "sprites 1" or "grey",', 0) }
end

---@param where? any a place, a hit, or a list of hits
---@param count? integer
---@param options? {depth?: integer, palette?: integer|string|table, columns?: integer}
---@return table[] runs
---@return string? note
return function(where, count, options)
  if type(count) == "table" and options == nil then count, options = nil, count end
  options = check.options(options, "depth palette columns")
  local groups, palette = {}, palette_of(options.palette)
  where = where or video.facts().tiles .. ":0"
  local hits = is_hit(where) and not (count or options.depth) and { where }
    or type(where) == "table" and is_hit(where[1]) and where
  for index, hit in ipairs(hits or {}) do groups[index] = of_hit(hit) end
  groups[1] = groups[1] or of_place(where, count, options)
  local runs, note = answers.ask("tiles", { system = host.game().system, groups = groups, palette = palette,
    video = palette and video.require() or not options.palette and video.gather() or nil,
    rom = answers.rom(groups[1].region) })
  local missing = false
  for _, run in ipairs(runs) do
    local place = { region = places.region(run.region), offset = run.offset }
    run.place, run.region, run.offset = ("%s:0x%X"):format(run.region, run.offset), nil, nil
    run.depth = run.depth ~= video.facts().depth and run.depth or nil
    missing = missing or not run.rom_offset
    places.attach(run, run.rom_offset and not place.region.is_rom and places.of(run.rom_offset, 1, "rom") or place)
  end
  return answers.give(runs, note or missing and "those without a rom_offset are blank, packed or computed;"
    .. " mcp.what_draws at one tells more" or nil)
end
