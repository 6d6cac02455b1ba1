"""The server's end of a kernel: two Jupyter sockets, and pipes for its output and its events."""

import json
import os
import secrets
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.session import Session

from sci_mcp.compute.transcript import Transcript

Message = dict[str, Any]

_PORTS = {"shell": 1, "stdin": 2, "iopub": 3, "control": 4, "hb": 5}
_MESSAGE_BYTES = 64 << 20
_BLOCK = 1 << 20


class Channels:
    """`folder` is new, and the kernel will be able to write there. Use from one thread at a time."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.connection_file, self.events = folder / "connection.json", folder / "events"
        self._address = folder / "k"
        self._session = Session(key=secrets.token_hex(16).encode(), username="sci")
        connection = {"transport": "ipc", "ip": str(self._address), "signature_scheme": "hmac-sha256"}
        ports = {f"{name}_port": number for name, number in _PORTS.items()}
        self.connection_file.write_text(json.dumps(connection | ports | {"key": self._session.key.decode()}))

        self._closing = ExitStack()
        self._poller = zmq.Poller()
        self._sockets: dict[str, zmq.Socket[bytes]] = {}
        os.mkfifo(self.events, 0o600)
        # The writing ends stay open here too, so that the pipes never read as ended, whatever the code closes.
        self._events = self._reading(os.open(self.events, os.O_RDWR))
        (self._stdout, self.stdout), (self._stderr, self.stderr) = self._pipe(), self._pipe()

    def _pipe(self) -> tuple[int, int]:
        reading, writing = os.pipe()
        self._closing.callback(os.close, writing)
        return self._reading(reading), writing

    def _reading(self, descriptor: int) -> int:
        self._closing.callback(os.close, descriptor)
        os.set_blocking(descriptor, False)
        self._poller.register(descriptor, zmq.POLLIN)
        return descriptor

    def connect(self) -> bool:
        """False until the kernel listens."""
        paths = {name: Path(f"{self._address}-{_PORTS[name]}") for name in ("stdin", "shell")}
        if not all(path.is_socket() for path in paths.values()):
            return False
        for name, path in paths.items():
            self._sockets[name] = zmq.Context.instance().socket(zmq.DEALER)
            socket = self._sockets[name]
            self._closing.callback(socket.close, linger=0)
            socket.identity, socket.maxmsgsize, socket.rcvhwm = self._session.bsession, _MESSAGE_BYTES, 4
            socket.reconnect_ivl = -1  # run code could by then have put a link to any other socket in its place
            socket.connect(f"ipc://{path}")
            self._poller.register(socket, zmq.POLLIN)
        return True

    def send(self, channel: str, kind: str, content: Message, **options: Any) -> str:
        """Returns the message's id. One sent to a dead kernel is dropped."""
        message = self._session.msg(kind, content, **options)
        with suppress(zmq.Again):
            self._sockets[channel].send_multipart(self._session.serialize(message), zmq.NOBLOCK)
        return str(message["msg_id"])

    def receive(self, seconds: float, transcript: Transcript) -> Message | None:
        """Wait for anything to come. Output and events go on the transcript."""
        ready = dict(self._poller.poll(round(seconds * 1000)))
        takers: dict[int, Callable[[bytes], None]] = {
            self._stdout: partial(transcript.take_output, transcript.stdout),
            self._stderr: partial(transcript.take_output, transcript.stderr),
            self._events: transcript.take_events,
        }
        socket = next((socket for socket in self._sockets.values() if socket in ready), None)
        for descriptor, take in takers.items():
            if socket or descriptor in ready:  # what was written before a message is taken before it
                with suppress(BlockingIOError):
                    take(os.read(descriptor, _BLOCK))
        if socket is not None:
            with suppress(ValueError, TypeError, KeyError, AttributeError, IndexError):  # run code wrote to the socket
                return self._session.deserialize(self._session.feed_identities(socket.recv_multipart())[1])
        return None

    def close(self) -> None:
        self._closing.close()
