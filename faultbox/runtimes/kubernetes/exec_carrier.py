"""A command's standard streams over the WebSocket of an `exec`, as pipes."""

import contextlib
import json
import os
import select
import socket
import threading
from typing import IO, Any

_INPUT, _OUTPUT, _ERRORS, _STATUS = range(4)  # The first byte of each message.
_CHUNK = 1 << 15


class ExecCarrier:
    """One thread does all the reading and writing, since a TLS connection cannot be shared by two."""

    def __init__(self, connection: Any) -> None:
        self._connection, self._errors, self._status = connection, b"", ""
        connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        (to_send, into), (out_of, received) = os.pipe(), os.pipe()
        self.input: IO[bytes] = os.fdopen(into, "wb")
        self.output: IO[bytes] = os.fdopen(out_of, "rb")
        threading.Thread(target=self._carry, args=(to_send, received), daemon=True).start()

    def errors(self) -> str:
        return self._errors.decode(errors="replace")

    def why_it_ended(self) -> str:
        return self.errors().strip()[-300:] or self._status or "the connection to the API server was lost"

    def _carry(self, to_send: int, received: int) -> None:
        import websocket

        with (
            os.fdopen(to_send, "rb", buffering=0) as source,
            os.fdopen(received, "wb") as sink,
            contextlib.suppress(OSError, websocket.WebSocketException),
        ):
            wire, is_open = self._connection.sock, True
            while is_open:
                # Reading comes first: a node that cannot write soon stops reading.
                if getattr(wire, "pending", int)() or wire in select.select([wire, source], [], [])[0]:
                    is_open = self._receive(sink)
                elif is_open := bool(data := source.read(_CHUNK)):
                    self._connection.send_binary(bytes([_INPUT]) + data)
        self._connection.shutdown()

    def _receive(self, sink: IO[bytes]) -> bool:
        opcode, message = self._connection.recv_data(control_frame=True)
        channel, data = message[0] if message and opcode <= 2 else None, message[1:]
        if channel == _OUTPUT:
            sink.write(data)
            sink.flush()
        elif channel == _ERRORS:
            self._errors = (self._errors + data)[-8000:]
        elif channel == _STATUS and data:
            self._status = json.loads(data).get("message", "its process ended")
        return bool(opcode != 8)  # Close.
