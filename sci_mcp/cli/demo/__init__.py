"""A small two-cohort study, done through a real server by a real MCP client."""
