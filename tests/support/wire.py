"""A server process spoken to in bare JSON-RPC, for tests that kill it, drop it or measure it."""

import json
import subprocess
from itertools import count

from tests.support.client import SCI_MCP

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "wire", "version": "1"}}


class Gone(Exception):
    pass


class Wire:
    def __init__(self, project, *flags, command=None, **options):
        command = command or [*SCI_MCP, "serve", *map(str, flags)]
        self.process = subprocess.Popen(command, cwd=project, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self._ids = count()
        self.ask("initialize", HELLO)
        self.write(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def write(self, line):
        try:
            self.process.stdin.write(line.encode() + b"\n")
            self.process.stdin.flush()
        except BrokenPipeError:
            raise Gone from None

    def read(self):
        line = self.process.stdout.readline()
        if not line.endswith(b"\n"):
            raise Gone
        return json.loads(line)

    def send(self, method, params):
        self.write(
            json.dumps({"jsonrpc": "2.0", "id": (number := next(self._ids)), "method": method, "params": params})
        )
        return number

    def ask(self, method, params):
        number = self.send(method, params)
        while (message := self.read()).get("id") != number:
            pass
        return message["result"]

    def call(self, tool, **arguments):
        return json.loads(self.ask("tools/call", {"name": tool, "arguments": arguments})["content"][0]["text"])
