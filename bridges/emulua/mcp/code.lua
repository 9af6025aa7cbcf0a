-- `mcp`: watching, stopping at, stepping through and reading code.

local import = ...
local stepping = import("mcp.code.stepping")
local who = import("mcp.code.who")

return {
  who_writes = who.who_writes,
  who_reads = who.who_reads,
  run_until = import("mcp.code.stops").run_until,
  step = stepping.step,
  trace = stepping.trace,
  backtrace = stepping.backtrace,
  disassemble = import("mcp.code.listing").disassemble,
  references = import("mcp.code.references").references,
  call = import("mcp.code.call").call,
  profile = import("mcp.code.profile").profile,
  coverage = import("mcp.code.coverage").coverage,
}
