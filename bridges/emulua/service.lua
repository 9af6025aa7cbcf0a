-- What emulua's own commands can ask of the bridge, beyond the `mcp` library. Snippets never see it.

local import = ...

local compile = import("compile")

return {
  ---Whether more lines could still make this code whole.
  incomplete = function(code)
    local chunk, problem = compile(code, 0, {})
    return not chunk and problem:find("<eof>$") ~= nil
  end,
  names = import("environment").names,
  snapshot = import("lib.checkpoint").snapshot,
  restore = import("lib.checkpoint").restore,
}
