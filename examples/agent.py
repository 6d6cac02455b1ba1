"""The part of a custom agent that talks to sci-mcp. Usage: python examples/agent.py PROJECT_FOLDER

Give `tools` to your model as its tool definitions, and pass each call that it makes to `use`.
"""

import json
import os
import sys

import anyio
from mcp import Client, StdioServerParameters


async def use(client: Client, tool: str, arguments: dict) -> dict:
    """One call, followed to its end if it turns into a job. A failure comes back as {error, message, hint}."""
    while True:
        reply = json.loads((await client.call_tool(tool, arguments)).content[0].text)
        if reply.get("status") not in ("queued", "running"):
            return reply
        tool, arguments = "job_wait", {"job": reply["job"]}


async def main(project: str) -> None:
    command = ["-P", "-m", "sci_mcp", "serve", "--project", project]
    async with Client(StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))) as client:
        tools = (await client.list_tools()).tools
        print(len(tools), "tools")

        await use(client, "run_python", {"code": "sci.value('mean_age', (54 + 61 + 47) / 3)"})
        await use(client, "artifact_write", {"path": "results/note.md", "content": "The mean age is {{mean_age:.1f}}."})
        print((await use(client, "artifact_read", {"path": "results/note.md"}))["text"])
        print("review:", (await use(client, "review", {"path": "results/note.md"}))["verdict"])


if __name__ == "__main__":
    anyio.run(main, sys.argv[1])
