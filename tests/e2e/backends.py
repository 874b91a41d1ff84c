"""The receivers of tests/backends, and a gateway to put before one that fails on demand."""

import collections
import http.client
import http.server
import json
import ssl
import threading
from pathlib import Path

from needs import prepare
from support import ROOT, free_port, need, run, wait_until

PROGRAMS = {"otlp": "collector", "pyroscope": "pyroscope"}


class Backend:
    def __init__(self, spawn, protocol, *settings):
        prepare("backends")
        program = ROOT / "build/backends" / PROGRAMS[protocol]
        need(program.exists(), f"this needs {program}")
        self.protocol = protocol
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.log = Path(f"{protocol}.log").resolve()
        with self.log.open("w") as log:
            spawn(program, self.address, *settings, stdout=log)
        wait_until(self.log.read_text)

    @property
    def profiles(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[1:-1]]

    def service(self, profile):
        return profile["labels"]["service.name" if self.protocol == "otlp" else "service_name"]

    def stacks(self, service=None, once=False):
        """The weight of each stack. With `once`, a profile that came twice counts once."""
        profiles = self.profiles
        weights = collections.Counter()
        for profile in {one["id"]: one for one in profiles}.values() if once else profiles:
            for sample in profile["samples"] if service in (None, self.service(profile)) else []:
                is_in_ticks = profile["type"] == "samples:count"
                factor = profile["period"] or 1 if is_in_ticks else 1
                weights[";".join(sample["stack"])] += sample["values"][-1] * factor
        return weights


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        gateway = self.server
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        gateway.requests.append(self)
        status, headers, body = gateway.interfere(self) or self.forward()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body), "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def forward(self):
        connection = http.client.HTTPConnection(self.server.backend.address, timeout=60)
        connection.request("POST", self.path, self.body, dict(self.headers))
        with connection.getresponse() as response:
            answer = response.status, {}, response.read()
        connection.close()
        return answer

    def log_message(self, *_):
        pass


class Gateway(http.server.ThreadingHTTPServer):
    """Passes each request on, unless `interfere` returns a status, headers and a body for it."""

    def __init__(self, backend, port=0, certificate=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.backend = backend
        self.requests = []
        self.interfere = lambda _request: None
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(
                ssl.PROTOCOL_TLS_SERVER,
            )
            context.load_cert_chain(*certificate)
            context.load_verify_locations(certificate[0])
            context.verify_mode = ssl.CERT_OPTIONAL
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """A client that has given up is no fault of ours."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def make_certificate():
    """Returns the files of one for 127.0.0.1 that signs itself, and of its key."""
    files = ["certificate.pem", "key.pem"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    names = ["-subj", "/CN=takibi", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", *key, *names, "-out", files[0], "-keyout", files[1])
    return files
