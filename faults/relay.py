"""The network between a site and its S3 server, with a cable to pull."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """Passes loopback connections on to `port`. While `cut`, each is dropped, also in the middle of an answer."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.cut = False
        self._port = port
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            other = {request: server, server: request}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select(list(other), [], [])[0]:
                    data = end.recv(1 << 16)
                    if self.cut or not data:
                        return
                    other[end].sendall(data)

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
