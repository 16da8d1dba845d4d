"""A proxy in front of a real service, under a path prefix, that misbehaves when it is told to."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import requests

PREFIX = "/under/here"


class Gateway(ThreadingHTTPServer):
    """Each request takes the next of `faults`. With none left, it is passed on."""

    def __init__(self, target, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.target = target
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"
        self.faults = []
        self.seen = []
        self.closing = Event()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        (self.server.faults.pop(0) if self.server.faults else pass_on)(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

    def forward(self):
        assert self.path.startswith(PREFIX)
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        url = self.server.target + self.path.removeprefix(PREFIX)
        with requests.Session() as session:
            session.trust_env = False
            return session.request(self.command, url, data=self.body, headers=headers)

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def pass_on(request, share=1):
    reply = request.forward()
    body = reply.content[: int(len(reply.content) * share)]
    request.answer(reply.status_code, body, dict(reply.headers) | {"Connection": "close"})


def cut_short(request):
    pass_on(request, share=0.5)


def lose_answer(request):
    request.forward()


def stay_silent(request):
    request.server.closing.wait()


def answer(status, body=b"", headers=None):
    return lambda request: request.answer(status, body, headers or {})


def refuse(status, code, headers=None):
    return answer(status, json.dumps({"code": code, "detail": "Not now."}).encode(), headers)
