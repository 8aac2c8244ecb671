"""A relay in front of the real site, which fails in the ways that networks do."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3


class Link(ThreadingHTTPServer):
    """`down` hangs up on every request. `lose_answers` lets that many POSTs reach the site, then hangs up."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = target
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.down = False
        self.lose_answers = 0
        self.seen = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        link, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if link.down:
            return
        link.seen.append((self.command, self.path, body))
        headers = {name: self.headers[name] for name in ("Authorization", "Content-Type")}
        answer = urllib3.request(self.command, link.target + self.path, body=body, headers=headers, timeout=30)
        if self.command == "POST" and link.lose_answers:
            link.lose_answers -= 1
            return
        self.send_response(answer.status)
        self.end_headers()
        self.wfile.write(answer.data)

    do_GET = do_POST = relay

    def log_message(self, *args):
        pass
