"""MCP: transports, schemas and elicitation."""
