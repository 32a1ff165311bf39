"""What all servers share: ports, processes, certificates, and a relay that can fail."""

import contextlib
import json
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

Environment = dict[str, str]
LOOPBACK = "127.0.0.1"


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    def form(self) -> dict[str, str]:
        return dict(urllib.parse.parse_qsl(self.body.decode()))


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def json_reply(status: int, document: object) -> Reply:
    return Reply(status, json.dumps(document).encode(), {"Content-Type": "application/json"})


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def run(*command: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout


def wait_until(is_ready: Callable[[], object], name: str) -> None:
    for _ in range(1200):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            is_ready()
            return
        time.sleep(0.1)
    raise RuntimeError(f"{name} did not start")


def certify(folder: Path, *names: str) -> tuple[Path, Path, Path]:
    """Make an authority, and a server's certificate and key for names such as `DNS:a.test`."""
    authority, signer, certificate, key = (folder / name for name in ("ca.pem", "ca.key", "server.pem", "server.key"))
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    run(*new, "-subj", "/CN=lab", "-keyout", signer, "-out", authority)
    extensions = ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={','.join(names)}"]
    run(
        *new,
        *extensions,
        "-subj",
        "/CN=server",
        "-CA",
        authority,
        "-CAkey",
        signer,
        "-keyout",
        key,
        "-out",
        certificate,
    )
    return authority, certificate, key


@dataclass
class Site:
    """Where one scenario's server runs. Everything started here ends with the scenario."""

    scratch: Path
    cleanup: contextlib.ExitStack
    is_relayed: bool

    def spawn(self, command: list[str], env: Environment | None = None, user: int | None = None) -> None:
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, env=env, user=user, group=user, cwd="/", stdout=quiet, stderr=quiet)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)

    def listen(self, server: socketserver.TCPServer) -> int:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self.cleanup.callback(server.server_close)
        self.cleanup.callback(server.shutdown)
        return int(server.server_address[1])

    def serve(self, answer: Callable[[Request], Reply], tls: ssl.SSLContext | None = None) -> int:
        """Answer HTTP requests of any method, one at a time."""
        turn = threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self) -> None:
                url = urllib.parse.urlsplit(self.path)
                body = self.read_chunks() if "Transfer-Encoding" in self.headers else self.read_plain()
                query = dict(urllib.parse.parse_qsl(url.query))
                with turn:
                    reply = answer(Request(self.command, urllib.parse.unquote(url.path), query, self.headers, body))
                self.send_response_only(reply.status)
                for name, value in {**reply.headers, "Content-Length": str(len(reply.body))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.body)

            def read_plain(self) -> bytes:
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))

            def read_chunks(self) -> bytes:
                body = b""
                while size := int(self.rfile.readline(), 16):
                    body += self.rfile.read(size + 2)[:-2]
                self.rfile.readline()
                return body

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_LOCK = do_UNLOCK = handle_any

        server = QuietServer((LOOPBACK, 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        return self.listen(server)

    def expose(self, port: int) -> int:
        """The port that clients are given."""
        return self.relay(lambda _: port) if self.is_relayed else port

    def proxy(self, ports: dict[str, int]) -> Environment:
        """An HTTPS proxy that leads these host names to loopback ports, and refuses all others."""

        def route(client: socket.socket) -> int | None:
            words = client.recv(65536).decode(errors="replace").split()
            port = ports.get(words[1].removesuffix(":443")) if words[:1] == ["CONNECT"] else None
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if port else b"HTTP/1.1 403 Forbidden\r\n\r\n")
            return port

        url = f"http://{LOOPBACK}:{self.relay(route)}"
        settings = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": LOOPBACK}
        return settings | {name.lower(): value for name, value in settings.items()}

    def relay(self, route: Callable[[socket.socket], int | None]) -> int:
        scratch = self.scratch

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                if port := route(self.request):
                    with socket.create_connection((LOOPBACK, port)) as server:
                        pump(self.request, server, scratch)

        return self.listen(QuietServer((LOOPBACK, 0), Handler))


class QuietServer(ThreadingHTTPServer):
    def handle_error(self, request: object, client_address: object) -> None:
        """Clients are killed and cut off on purpose."""


def pump(client: socket.socket, server: socket.socket, scratch: Path) -> None:
    """Copy both ways, until the file `cut` appears. The file `lose-reply` loses the answer to one upload of state."""
    loses_reply = False
    for end in (client, server):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while not (scratch / "cut").exists():
        for source in select.select([client, server], [], [], 0.1)[0]:
            data = source.recv(1 << 16)
            if not data or (loses_reply and source is server) or (scratch / "cut").exists():
                return
            if source is client and b'"lineage"' in data and (scratch / "lose-reply").exists():
                (scratch / "lose-reply").unlink()
                loses_reply = True
            (server if source is client else client).sendall(data)
