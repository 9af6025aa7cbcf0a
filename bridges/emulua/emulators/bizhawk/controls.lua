-- BizHawk's pictures, states and save file.

local import = ...
local adapter = import("emulators.bizhawk.adapter")
local safety = import("emulators.bizhawk.safety")
local presence = import("link.presence")
local tasks = import("runtime.tasks")

function adapter.screenshot()
  return presence.through_file(client.screenshot)
end

function adapter.save_state()
  if tastudio.engaged() then safety.before_load() end
  return presence.through_file(function(path) savestate.save(path, true) end)
end

function adapter.load_state(data)
  safety.before_load()
  return presence.through_file(function(path) return safety.load(tasks.on_host, savestate.load, path, true) end, data)
end

function adapter.write_save()
  client.saveram()
end

return true
