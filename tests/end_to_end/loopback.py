"""HTTP servers on this machine that record what they are asked, and fail on request."""

import contextlib
import http.client
import http.server
import json
import select
import socket
import threading
import urllib.parse
from dataclasses import dataclass

# The server acts, and the connection drops before it answers.
LOSE_REPLY = "lose the reply"


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    raw: bytes

    @property
    def path(self):
        return urllib.parse.urlsplit(self.target).path

    @property
    def body(self):
        return json.loads(self.raw or "{}")


class Server:
    """`fault` sees each request first. It gives None, LOSE_REPLY, or a (status, headers, body) to answer with."""

    def __init__(self, tls=None):
        self.requests = []
        self.fault = lambda request: None
        owner = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                owner.serve(self)

            do_POST = do_CONNECT = do_GET

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def answer_first_with(self, *replies):
        left = list(replies)
        self.fault = lambda request: left.pop(0) if left else None

    def lose_each_reply_once(self, identify):
        """`identify` gives the same for tries of the same request, and None for one that is to be spared."""
        self.lost = []

        def fault(request):
            if identify(request) not in [None, *self.lost]:
                self.lost.append(identify(request))
                return LOSE_REPLY

        self.fault = fault

    def serve(self, handler):
        raw = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        request = Request(handler.command, handler.path, dict(handler.headers), raw)
        self.requests.append(request)
        fault = self.fault(request)
        if request.method == "CONNECT" and not fault:
            return self.tunnel(handler)
        status, headers, body = fault if isinstance(fault, tuple) else self.answer(request)
        if fault == LOSE_REPLY:
            return
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        handler.send_response_only(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(body)


class Proxy(Server):
    """Leads to one server, whatever host it is asked for."""

    def __init__(self, upstream):
        super().__init__()
        self.upstream = upstream

    def answer(self, request):
        url = urllib.parse.urlsplit(request.target)
        with contextlib.closing(http.client.HTTPConnection(self.upstream)) as connection:
            target = url._replace(scheme="", netloc="").geturl()
            connection.request(request.method, target, request.raw, request.headers | {"Host": self.upstream})
            reply = connection.getresponse()
            return reply.status, {}, reply.read()

    def tunnel(self, handler):
        host, port = self.upstream.split(":")
        with socket.create_connection((host, port)) as far, contextlib.suppress(ConnectionError):
            handler.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            other_end = {far: handler.connection, handler.connection: far}
            while data := (ready := select.select(other_end, [], [])[0][0]).recv(1 << 16):
                other_end[ready].sendall(data)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
