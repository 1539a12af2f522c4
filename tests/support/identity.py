"""An OpenID Connect provider on loopback, which signs in whoever `claims` describes."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, asked = self.server.url, urlsplit(self.path)
        if asked.path == "/authorize":
            query = dict(parse_qsl(asked.query))
            self.server.nonce = query["nonce"]
            self.send_response(302)
            self.send_header(
                "Location", f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}"
            )
            self.end_headers()
        elif asked.path == "/keys":
            self._answer({"keys": [self.server.key.as_dict(private=False)]})
        elif asked.path == "/userinfo":
            self._answer({"sub": "1"} | self.server.claims | self.server.only_in_user_info)
        else:
            places = {
                "userinfo_endpoint": "/userinfo",
                "authorization_endpoint": "/authorize",
                "token_endpoint": "/token",
                "jwks_uri": "/keys",
            }
            self._answer({"issuer": url} | {name: url + path for name, path in places.items()})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        now, server = int(time.time()), self.server
        claims = {
            "iss": server.url,
            "sub": "1",
            "aud": "rca",
            "iat": now,
            "exp": now + 600,
            "nonce": server.nonce,
        }
        token = jwt.encode({"alg": "RS256", "kid": "only"}, claims | server.claims, server.key)
        self._answer({"access_token": "a", "token_type": "Bearer", "id_token": token})

    def _answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def identity_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.only_in_user_info = {}
        server.key = RSAKey.generate_key(2048, {"kid": "only"})
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def write_secrets(folder, provider_url, dashboard_url):
    (folder / ".streamlit").mkdir(exist_ok=True)
    (folder / ".streamlit/secrets.toml").write_text(f"""
[auth]
redirect_uri = "{dashboard_url}/oauth2callback"
cookie_secret = "only-for-this-test-and-long-enough-to-sign-with"
client_id = "rca"
client_secret = "only-for-this-test"
server_metadata_url = "{provider_url}/.well-known/openid-configuration"
""")
