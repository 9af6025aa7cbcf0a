-- The ROM's file, as the patches have made it: the regions, and what the file has around them.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local limits = import("base.limits")
local names = import("base.names")
local patches = import("machine.patches")
local places = import("machine.places")
local raw = import("machine.raw")
local services = import("runtime.services")
local msgpack = import("values.msgpack")

interrupts.allow()

local image = {}

local COPIER_HEADER, PAGE, FILE_START = 512, 4096, 1024

---@return {region: Region, start: integer}[] in the file's order; `start` is counted from its header's end
function image.parts()
  local parts, at = {}, 0
  for _, name in ipairs(host.game().console.file_order or { "rom" }) do
    local region = host.game().regions[name]
    if region and region.is_rom then parts[#parts + 1], at = { region = region, start = at }, at + region.size end
  end
  return parts
end

---@param name string of a region
---@return integer? start nil if it is no part of the file
function image.start_of(name)
  for _, part in ipairs(image.parts()) do
    if part.region.name == name then return part.start end
  end
end

---@param length? integer the rest may be left out
---@return string? content nil if the file cannot be read
---@return integer size
local function read_file(length)
  local file <close> = names.open(host.game().rom_path)
  local size = file and file:seek("end") or 0
  local start = file and size <= limits.read_bytes and file:seek("set") and file:read(length or size)
  if not (file and start) or start:find("^7z") then return nil, 0 end
  if not start:find("^PK\3\4") then return start, size end
  local unzipped, whole = pcall(services.ask, "unzip", { archive = msgpack.bytes(start .. file:read("a")) })
  return unzipped and whole or nil, unzipped and #whole or 0
end

---What comes before the ROM in its file.
---@param read? fun(length: integer): string?, integer for a caller that has the file already
---@return integer size
---@return string? header nil if the file cannot be read; the size is then the usual one
function image.header(read)
  local console = host.game().console
  if not (console.header or console.copier_header) then return 0, "" end
  local start, total = (read or read_file)(FILE_START)
  local size = console.header and console.header(start) or total % 1024 == COPIER_HEADER and COPIER_HEADER or 0
  return size, start and start:sub(1, size)
end

---@return string content
---@return integer header its size
function image.whole()
  local file, total = read_file()
  local size, header = image.header(function() return file, total end)
  if size > 0 and not header then error("the ROM's file cannot be read, and only that has its header", 0) end
  local parts = { header or "" }
  for _, part in ipairs(image.parts()) do parts[#parts + 1] = raw.read(part.region, 0, part.region.size) end
  local content = table.concat(parts)
  -- Emulators pad a ROM of an odd size, and leave out what follows an NES's.
  local padding = file and content:sub(#file + 1) or ""
  if file and padding == padding:sub(1, 1):rep(#padding) then
    content = content:sub(1, #file) .. file:sub(#content + 1)
  end
  return content, size
end

---@class PageChange
---@field region Region
---@field offset integer
---@field old string
---@field new string

---@return PageChange[] each page that patches have changed
local function changed_pages()
  local pages, list, changed = {}, patches.list(), {}
  for index = #list, 1, -1 do
    local patch = list[index]
    local region = places.region(patch.region)
    for start = patch.offset - patch.offset % PAGE, patch.offset + #patch.old - 1, PAGE do
      local key = patch.region .. ":" .. start
      if not pages[key] then
        local now = raw.read(region, start, math.min(PAGE, region.size - start))
        pages[key] = { region = region, offset = start, old = now, new = now }
        changed[#changed + 1] = pages[key]
      end
      local page, inner = pages[key], patch.offset - start
      local old = patch.old:sub(math.max(-inner, 0) + 1, PAGE - inner)
      page.old = page.old:sub(1, math.max(inner, 0)) .. old .. page.old:sub(math.max(inner, 0) + #old + 1)
    end
  end
  return changed
end

---@param header integer
---@return table[] as emulua/services/patching takes them
function image.changes(header)
  local changes = {}
  for index, page in ipairs(changed_pages()) do
    local start = image.start_of(page.region.name) or error(("%s has been changed, and is no part of the ROM file;"
      .. " mcp.unpatch undoes that"):format(page.region.name), 0)
    changes[index] = { header + start + page.offset, msgpack.bytes(page.old), msgpack.bytes(page.new) }
  end
  return changes
end

---@param region Region
---@param offset integer
---@return integer byte that the cartridge itself has there
function image.original(region, offset)
  for _, patch in ipairs(patches.list()) do
    local inner = offset - patch.offset
    if patch.region == region.name and inner >= 0 and inner < #patch.old then return patch.old:byte(inner + 1) end
  end
  return raw.read(region, offset, 1):byte()
end

return image
