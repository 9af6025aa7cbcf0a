-- `mcp`: patches and ROMs as files in the work folder.

local import = ...
local files = import("base.files")
local host = import("base.host")
local text = import("base.text")
local capabilities = import("machine.capabilities")
local image = import("machine.image")
local patching = import("mcp.cheats.patching")
local work = import("mcp.files")
local services = import("runtime.services")
local sandbox = import("sandbox.policy")
local check = import("values.check")
local msgpack = import("values.msgpack")

local rom_files = {}

local OTHER_FORMATS = " ups aps ppf rup xdelta vcdiff "

---@param name string
---@param header? integer bytes before the ROM in the file that the patch is for
---@return {path: string, changed_bytes: integer, header: integer, note?: string}
function rom_files.export_patch(name, header)
  local suffix, known, whole = check.type(name, "the name", "string"):lower():match("%.(%w+)$") or "", true, nil
  if OTHER_FORMATS:find(" " .. suffix .. " ", 1, true) then
    error(("mcp.export_patch writes IPS or BPS, not %s; end the name in .ips or .bps"):format(suffix:upper()), 0)
  end
  if header ~= nil then check.integer(header, "the header's size", 0) end
  if suffix == "bps" then
    local content, own = image.whole()
    if header and header ~= 0 and header ~= own then
      error(("BPS checks the header too, so its size is this file's, %d, or 0"):format(own), 0)
    end
    header = header or own
    whole = content:sub(own - header + 1)
  elseif header == nil then
    header, known = image.header()
  end
  local made = services.ask("export_patch", { changes = image.changes(header), image = msgpack.bytes(whole) })
  if made.changed == 0 then error("there is nothing to export: no mcp.patch has changed the ROM", 0) end
  name = (suffix == "ips" or suffix == "bps") and name or name .. ".ips"
  return { path = work.save(name, made.patch), changed_bytes = made.changed, header = header, note = not known
    and "the ROM file could not be read, so this header size is the usual one; pass another as argument 2" or nil }
end

---@param path? string
---@return string?
local function base_name(path)
  return path and path:lower():match("[^/\\]*$")
end

---The person may keep their ROM in the work folder, and not every emulator says where its game came from.
---@param name string
---@param content string the file as patches have made it
---@param header integer
local function refuse_own_rom(name, content, header)
  local game, there = host.game(), files.read(sandbox.path(check.type(name, "the name", "string"), "read"))
  if not there then return end
  local unpatched = #there == #content
  for _, change in ipairs(image.changes(header)) do
    unpatched = unpatched and there:sub(change[1] + 1, change[1] + #change[2][1]) == change[2][1]
  end
  if unpatched or base_name(name) == base_name(game.rom_path) or base_name(name) == base_name(game.rom) then
    error(("%s may be the game's own ROM, which is never written; choose another name"):format(check.show(name)), 0)
  end
end

---@param name string
---@return {path: string, checksum_repaired: boolean}
function rom_files.export_rom(name)
  if not host.game().regions.rom then capabilities.require("patches") end
  local content, header = image.whole()
  refuse_own_rom(name, content, header)
  local repairs = services.ask("checksums", { system = host.game().system, image = msgpack.bytes(content),
    header = header })
  for _, run in ipairs(repairs) do content = content:sub(1, run[1]) .. run[2] .. content:sub(run[1] + #run[2] + 1) end
  return { path = work.save(name, content), checksum_repaired = repairs[1] ~= nil }
end

---@param runs table[] each an offset in the file, and bytes
---@param header integer
---@return table[]? pieces nil if some lie outside the regions
local function pieces_of(runs, header)
  local pieces, parts = {}, image.parts()
  for _, run in ipairs(runs) do
    local placed = 0
    for _, part in ipairs(parts) do
      local offset = run[1] - header - part.start
      local bytes = run[2]:sub(math.max(-offset, 0) + 1, math.max(part.region.size - offset, 0))
      pieces[#pieces + 1] = bytes ~= "" and { region = part.region, offset = math.max(offset, 0), data = bytes } or nil
      placed = placed + #bytes
    end
    if placed < #run[2] then return nil end
  end
  return pieces
end

---@param name string
---@param options? {header?: integer, to?: string}
---@return table
function rom_files.apply_patch(name, options)
  options = check.options(options, "header to")
  if not (options.to and host.game().regions.rom) then capabilities.require("patches") end
  local patch, content, header = work.read(name), image.whole()
  if options.to ~= nil then refuse_own_rom(options.to, content, header) end
  local made = services.ask("apply_patch", { patch = msgpack.bytes(patch), system = host.game().system,
    image = msgpack.bytes(content), header = header, changes = image.changes(header), whole = options.to ~= nil,
    copier = host.game().console.copier_header,
    made_for = options.header and check.integer(options.header, "the header's size", 0, 1024) })
  if options.to then return { path = work.save(options.to, made.image) } end
  local pieces = made.size == #content and pieces_of(made.runs, header)
  if not pieces then
    error(("the patch %s, which a running game cannot take, so nothing was changed; {to = name} writes the patched"
      .. " ROM to launch"):format(made.size == #content and "changes the file's header"
      or ("makes a file of %s, from %d"):format(text.counted(made.size, "byte"), #content)), 0)
  end
  patching.apply_together(pieces, name)
  return { label = name, changed_bytes = made.changed }
end

return rom_files
