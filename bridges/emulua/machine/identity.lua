-- A game's one name on every emulator: the CRC32 of its ROM without a file header. Patches do not change it.
-- Where the emulator's hash is another, emulua/identity.py notes the identity before it sends a call.

local import = ...
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local text = import("base.text")

local identity = {}

local CRC32 = "^" .. ("%x"):rep(8) .. "$"

---By the end of the emulator's hash.
---@type table<string, string>
local known = {}

---A disc, a ROM that was patched as it loaded, or one whose file has changed, may have only its emulator's hash.
---@return string name fit for a file's name
---@return boolean shared it is the same on every emulator
function identity.of_game()
  local hash = host.game().rom_hash
  local key = text.file_safe(hash:lower():sub(-12))
  known[key] = known[key] or hash:upper():match(CRC32)
    or (files.read(home.root .. "/identities/" .. key) or ""):match(CRC32)
  return known[key] or key, known[key] ~= nil
end

return identity
