"""Answers as InfluxDB 2 or 3 does, going by their source. A real InfluxDB 1 behind it runs the queries."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx

from markov_rca.settings.sources import InfluxAnomalies
from tests.support.events import new_name

TOKEN = "a-token-for-tests-only"


class LaterInflux(ThreadingHTTPServer):
    def __init__(self, first, version):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.version, self.backend = version, httpx.Client(base_url=first.url)
        self.databases, self.written = {}, set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.backend.close()

    def settings(self, **more):
        """Of a new, empty database or bucket."""
        url = f"http://127.0.0.1:{self.server_port}"
        settings = InfluxAnomalies(url=url, database=new_name(), token=TOKEN, **more)
        self._create(settings.database)
        return settings

    def write(self, settings, lines):
        self.on_write({"db": settings.database}, "\n".join(lines))

    def on_write(self, options, body):
        name, lines = options["db"], body.splitlines()
        if self.version == 3:
            name += f"/{options['rp']}" if "rp" in options else ""
            self._create(name)
            # Of two points with one series and time it may keep either. Here the older always wins.
            keys = [(name, re.split(r"(?<!\\) ", line)[0], line.rpartition(" ")[2]) for line in lines]
            lines = [line for line, key in zip(lines, keys, strict=True) if key not in self.written]
            self.written.update(keys)
        self.backend.post(
            "/write", params={"db": self.databases[name]}, content="\n".join(lines)
        ).raise_for_status()
        return 204, ""

    def on_query(self, options, _body):
        name, statement = options["db"], options["q"]
        if name not in self.databases:
            return _error(
                f"Database {name} not found" if self.version == 3 else f"database not found: {name}"
            )
        if statement.startswith("CREATE"):
            return _error("not implemented: CREATE DATABASE")
        if self.version == 3 and re.search(r'SHOW .* FROM "[^"]*"\.', statement):
            return _error("This feature is not implemented: retention policy in from clause")
        sent = {"db": self.databases[name], "q": statement, "epoch": "ns", "chunked": "true", "chunk_size": 2}
        lines = self.backend.get("/query", params=sent).text.splitlines(
            keepends=True
        )  # no `params` are bound
        if self.version == 3:
            lines = [line.strip() for line in lines if '"values"' in line or '"error"' in line]
        return 200, "".join(lines)

    def _create(self, name):
        if name not in self.databases:
            self.databases[name] = new_name()
            self.backend.post("/query", params={"q": f"CREATE DATABASE {self.databases[name]}"})


def _error(text):
    return 200, json.dumps({"results": [{"statement_id": 0, "error": text}]})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        status, text = 401, '{"code": "unauthorized", "message": "Unauthorized"}'
        if self.headers.get("authorization") == f"Token {TOKEN}":
            status, text = getattr(self.server, f"on_{url.path[1:]}")(
                dict(parse_qsl(url.query)), body.decode()
            )
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
