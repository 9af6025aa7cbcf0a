"""The floor: an MCP server on the same SDK whose one tool does nothing."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("noop")


@server.tool(structured_output=False)
async def execute_lua(code: str, description: str) -> str:
    return "1"


server.run()
