"""What the `chat` environment needs from outside: MCP servers and a simulated user."""
