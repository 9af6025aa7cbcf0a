-- How the bridge and its clients know of each other: the bridge's card, pings, tickets and leases.
-- docs/architecture.md lists the files.

local import = ...
local boot = import("boot")
local clock = import("base.clock")
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local limits = import("base.limits")
local text = import("base.text")
local wire = import("link.wire")

local presence = {
  ---Names this load of the bridge, and begins the name of each of its files but the card.
  boot = "",
  ---Begins the names of files that last as long as the emulator's process.
  process = "",
  ---What the card says.
  card = {},
}

local card_path, card_data, prefix = "", "", ""
---By this open file, clients know that the bridge lives, or which process it is in.
---@type file*?
local lock

---@return integer pid 0 where it cannot be known, or means nothing to clients
local function process_id()
  if home.windows then
    -- Temporary names hold it: in base 36 in the UCRT, and in base 32, with no folder, in msvcrt.
    local folder, digits = select(2, pcall(os.tmpname)):match("^(.*)[\\/]s(%w+)%.%w*$")
    return digits and tonumber(digits, folder == "" and 32 or 36) or 0
  end
  local stat = not files.read("/.flatpak-info", 0) and files.read("/proc/self/stat") or ""
  return tonumber(stat:match("%d+")) or 0
end

---@return string mark the same for each Lua state in this process, as a C function lies elsewhere in each process
local function process_mark()
  return "x" .. text.digest(("%p"):format(string.rep) .. (home.launch or "")):sub(1, 6)
end

---@return boolean? written
---@return string? problem
function presence.write_card()
  card_data = wire.encode(presence.card)
  local locks = home.windows or presence.card.pid == 0
  -- Written over, a card is never empty for a reader; what may be left after its packet is ignored.
  if (lock or not locks) and files.write(card_path, card_data, "r+b") then return true end
  if locks then -- Where the card has been deleted, so has this.
    if lock then lock:close() end
    lock = io.open(prefix .. "lock", "wb")
  end
  return files.write(card_path, card_data)
end

---Change what the card says.
---@param changes table false removes a field
function presence.update(changes)
  local changed = false
  for key, value in pairs(changes) do
    value = type(value) == "string" and text.printable(value) or value or nil
    if presence.card[key] ~= value then presence.card[key], changed = value, true end
  end
  if changed then presence.write_card() end
end

---@param pid integer
---@return string
local function new_id(pid)
  local id = ("%s-%s"):format(host.adapter.kind, pid)
  -- A reloaded emulator keeps the number of its first process, which the system may give out again.
  local other = wire.decode(files.read(home.run .. id .. ".card") or "")
  if pid > 0 and not (other and other.pid ~= pid and (other.reloads or 0) > 0) then return id end
  return ("%s-%s"):format(host.adapter.kind, process_mark())
end

---@param id? string the emulator's id under an earlier load of the bridge
function presence.start(id)
  local adapter, pid = host.adapter, process_id()
  -- Another script may have seeded `math.random`, so the time and an address are mixed in.
  local mixed = math.random(0) ~ os.time() * 65599 ~ math.floor(os.clock() * 1e6) ~ tonumber(("%p"):format({})
    :match("%x+$"), 16)
  presence.boot = ("%08x"):format((mixed ~ mixed >> 32) & 0xFFFFFFFF)
  id = id or home.kept_id or new_id(pid)
  card_path, prefix = home.run .. id .. ".card", home.run .. presence.boot .. "."
  boot.scratch, presence.process = prefix, pid > 0 and tostring(pid) or "0." .. process_mark()
  presence.card = { id = id, boot = presence.boot, kind = adapter.kind, name = adapter.name,
    version = adapter.version, pid = pid, windowless = adapter.windowless, window_spins = adapter.window_spins,
    installed = boot.has("installed.txt") and boot.text_of("installed.txt"):match("^%x+") or nil,
    launch = home.launch, reloads = home.reloads,
    attached = math.tointeger(tonumber(os.getenv("EMULUA_ATTACHED") or "")) }
end

---@param name string
---@return string path of one of this bridge's files
function presence.file(name)
  return prefix .. name
end

---For an emulator's API that takes a file where the bridge has, or wants, bytes.
---@param use fun(path: string): any
---@param data? string what the file holds first; without it, what `use` wrote is returned
---@return any
function presence.through_file(use, data)
  local path = prefix .. "scratch"
  os.remove(path)
  if data then assert(files.write(path, data)) end
  local result = use(("%s/run/%s.scratch"):format(home.utf8_root, presence.boot))
  if not data then result = files.read(path) end
  os.remove(path)
  if not data and (result or "") == "" then error(("%s wrote no file"):format(host.adapter.name), 0) end
  return result
end

---@return string? boot of the bridge whose card lies at this emulator's place
local function owner()
  local data = files.read(card_path)
  if data and data:sub(1, #card_data) == card_data then return presence.boot end
  local card = data and wire.decode(data)
  return card and card.boot
end

---Show that the bridge is awake.
---@return boolean wanted false once a later load of the bridge has taken over this emulator
function presence.pulse()
  os.remove(prefix .. "ping")
  local found = owner()
  if not found then presence.write_card() end
  return not found or found == presence.boot
end

---@return boolean
function presence.told_to_quit()
  local launch = home.launch and home.run .. home.launch
  return launch ~= nil and (files.read(launch .. ".quit", 0) or files.read(launch .. ".close", 0)) ~= nil
end

function presence.leave()
  if lock then lock:close() end
  lock = nil
  if owner() == presence.boot then os.remove(card_path) end
end

---Take the right to run a request. Its client withdraws it by emptying and then deleting the ticket,
---so exactly one side wins, and a request that is read twice runs once.
---@param tag string
---@return boolean
function presence.claim(tag)
  return os.rename(prefix .. tag .. ".ticket", prefix .. tag .. ".claimed") == true
end

---@param tag string
---@param stage "ticket"|"claimed"
---@return boolean false once the client has withdrawn or cancelled the request
function presence.still_wanted(tag, stage)
  local file, _, code = io.open(prefix .. tag .. "." .. stage, "rb")
  if not file then return code ~= files.NO_SUCH_FILE end
  local content = file:read(1)
  file:close()
  return content == "1"
end

---@type table<string, {beat?: string, second?: integer, silent: number, left?: boolean}>
local leases = {}

---@param client string
---@param keep? string another client whose lease matters even if it has gone
function presence.heard_from(client, keep)
  for other in pairs(leases[client] and {} or leases) do
    if other ~= keep and presence.client_state(other) ~= "alive" then leases[other] = nil end
  end
  leases[client] = { silent = 0 }
end

---@param client string
function presence.hung_up(client)
  if leases[client] then leases[client].silent = math.huge end
end

---A client that waits for a reply, holds the game or listens to spawned work keeps changing its lease file.
---@param client string
---@return "alive"|"left"|"dead"
function presence.client_state(client)
  local lease, path = leases[client], prefix .. client .. ".lease"
  local beat = files.read(path)
  if beat == "left" then
    os.remove(path)
    if lease then lease.left = true end
  end
  if beat == "left" or lease and lease.left then return "left" end
  if not lease then return "dead" end
  if beat ~= lease.beat and lease.silent < math.huge then lease.beat, lease.silent = beat, 0 end
  if clock.seconds() ~= lease.second then lease.second, lease.silent = clock.seconds(), lease.silent + 1 end
  return lease.silent > limits.lease_seconds and "dead" or "alive"
end

---@param client string one that holds the game
---@return integer? threads of the emulator that it saw spin while it made no call; nil if it cannot see them
function presence.spinning(client)
  local beat = leases[client] and leases[client].beat or ""
  return not beat:find("?", 1, true) and (tonumber(beat:match(" (%d+)$")) or 0) or nil
end

return presence
