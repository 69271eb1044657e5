"""OTLP receivers on loopback that give the replies of a script, and then accept everything."""

import gzip
import http.server
import socket
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

RESET = "reset"
SILENCE = "silence"
SERVICE = "opentelemetry.proto.collector.profiles.v1development.ProfilesService"


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    path: str
    headers: dict
    body: bytes
    time: float = field(default_factory=time.time)


class Backend:
    def __init__(self, script, success):
        self.script = list(script)
        self.success = self.usual = success
        self.calls = []
        self.accepted = []
        self.is_closed = threading.Event()

    def answer(self, call):
        self.calls.append(call)
        reply = self.script.pop(0) if self.script else self.usual
        if reply is self.success:
            self.accepted.append(call.body)
        if reply == SILENCE:
            self.is_closed.wait(120)
        return reply

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.is_closed.set()
        self.close()


class HttpHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        reply = self.server.backend.answer(Call(self.path, headers, body))
        if reply in (RESET, SILENCE):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            self.close_connection = True
            return
        self.send_response(reply.status)
        usual = {"Content-Type": "application/x-protobuf", "Content-Length": len(reply.body)}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *arguments):
        pass


class HttpBackend(Backend):
    def __init__(self, *script, tls=None):
        super().__init__(script, Reply(200))
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), HttpHandler)
        self.server.backend = self
        self.server.handle_error = lambda *arguments: None
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server.server_port}"
        self.url = f"http{'s' if tls else ''}://{self.address}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


class GrpcBackend(Backend):
    """A reply's status is a gRPC code, its body then the message, and its headers trailers."""

    def __init__(self, *script, credentials=None):
        import grpc

        super().__init__(script, Reply(0))
        self.codes = {code.value[0]: code for code in grpc.StatusCode}
        methods = {"Export": grpc.unary_unary_rpc_method_handler(self.export)}
        handlers = [grpc.method_handlers_generic_handler(SERVICE, methods)]
        self.server = grpc.server(ThreadPoolExecutor(2), handlers)
        if credentials:
            port = self.server.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = self.server.add_insecure_port("127.0.0.1:0")
        self.address = f"127.0.0.1:{port}"
        self.url = f"grpc{'s' if credentials else ''}://{self.address}"
        self.server.start()

    def export(self, body, context):
        reply = self.answer(Call("", dict(context.invocation_metadata()), body))
        if reply.status:
            context.set_trailing_metadata(tuple(reply.headers.items()))
            context.abort(self.codes[reply.status], reply.body.decode())
        return reply.body

    def close(self):
        self.server.stop(0).wait()


def make_certificate(folder, name):
    """Its own authority, for 127.0.0.1. Returns the paths of the certificate and the key."""
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    options = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    options += ["-out", paths[0], "-keyout", paths[1]]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    return paths
