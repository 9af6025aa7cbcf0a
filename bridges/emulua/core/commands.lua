-- What emulua's own commands can ask of the bridge, beyond the `mcp` library. Snippets never see it.

local import = ...

local host = import("base.host")
local rehearsal = import("core.rehearsal")
local battery = import("machine.battery")
local launched = import("machine.launched_save")
local patches = import("machine.patches")
local places = import("machine.places")
local raw = import("machine.raw")
local machine = import("machine.state")
local compile = import("runtime.compile")
local hold = import("runtime.hold")
local marks = import("values.marks")

return {
  ---Whether more lines could still make this code whole.
  incomplete = function(code)
    local chunk, problem = compile(code, 0, {})
    return not chunk and problem:find("<eof>$") ~= nil
  end,
  names = import("sandbox.environment").names,
  snapshot = import("mcp.time.checkpoint").snapshot,
  restore = import("mcp.time.checkpoint").restore,
  provide_state = import("mcp.states").provide,
  begin_rehearsal = rehearsal.begin,
  end_rehearsal = rehearsal.finish,
  game_key = host.game_key,
  firmware = function() return host.game().firmware end,
  ---The ROM as it is now, and the patches that make it differ from its file.
  rom = function()
    local rom, undo = places.region("rom"), {}
    for index, patch in ipairs(patches.list()) do
      undo[index] = patch.region == rom.name and { patch.offset, marks.as_binary(patch.old) }
    end
    return { marks.as_binary(raw.read(rom, 0, rom.size)), undo }
  end,
  ---@param content string one of the copies
  ---@param other_rom boolean it is of another ROM with this one's name
  put_save_back = function(content, other_rom)
    local game = host.game()
    if game.hidden_save then
      return machine.load({ emulator = host.emulator(), rom_hash = game.rom_hash, data = content }, "restore")
    end
    battery.protect("load")
    local size = #battery.look().content
    if other_rom and size > 0 and size ~= #content then
      error(("that copy is of another game or emulator: it has %d bytes, and this save %d"):format(#content, size), 0)
    end
    battery.write(content, true)
    local now = battery.look().content
    if now == "" or now:sub(1, #content) ~= content:sub(1, #now) then
      error("that copy does not fit this game's battery memory", 0)
    end
    hold.end_stretch()
    launched.keep()
  end,
}
