-- Every limit that the bridge enforces. Each is well above real use; docs/security.md lists them.

local MiB = 1024 * 1024

return {
  request_bytes = 64 * MiB, -- code, or a checkpoint to restore
  queue = 64, -- each client sends one call at a time, so this counts clients
  peers = 64,
  reply_text = 8000, -- Codex cuts tool output at 10 KiB
  kept_text = 4 * MiB, -- what `mcp.more` can page through
  nesting = 100,
  notices = 20,
  pictures = 16,
  roomy_pictures = 1000, -- for `emulua run`, whose reply text may also reach `kept_text`
  callbacks = 4096,
  failures_in_a_row = 5,
  callback_seconds = 0.5,
  spawn_seconds = 2, -- between two waits
  states = 1000,
  journalled_state_bytes = 32 * MiB, -- of the states that one call loads
  battery_copies = 100, -- for each game
  history_bytes = 64 * MiB,
  undo_calls = 1000,
  leak_bytes = 64 * MiB, -- what one call may lose by stepping an emulator that leaks
  all_leak_bytes = 1024 * MiB, -- once all calls have lost this much, each may lose only...
  last_leak_bytes = 2 * MiB,
  lua_memory = 512 * MiB,
  string_bytes = 128 * MiB,
  read_bytes = 64 * MiB, -- twice the largest GBA cartridge
  idle_hold_seconds = 120,
  lease_seconds = 4,
}
