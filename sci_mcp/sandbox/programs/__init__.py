"""Scripts that run as processes of their own, around or inside a sandbox. They import nothing from sci_mcp."""
