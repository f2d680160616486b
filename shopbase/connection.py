"""A connection class for opensearch-py on plain sockets and httptools.

The default one spends about as long in urllib3 and http.client as OpenSearch spends searching.
"""

import os
import socket
import ssl
from base64 import b64encode
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import urlencode

import httptools
from opensearchpy import Connection, exceptions

CONNECT_SECONDS = 5
RECEIVE_BYTES = 1 << 16
FRAMING_HEADERS = {"content-length", "transfer-encoding"}
"""With neither, a reply ends when its connection does."""


class _Reply:
    """Collects one response from the parser's callbacks."""

    def __init__(self) -> None:
        self.headers: dict[str, str] = {}
        self.body: list[bytes] = []
        self.on_body = self.body.append
        self.has_headers = self.is_complete = False

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        self.has_headers = True

    def on_message_complete(self) -> None:
        self.is_complete = True


class LeanConnection(Connection):
    """Keeps idle sockets for reuse. Safe across threads and forks."""

    def __init__(
        self, http_auth: str | None = None, ca_certs: str | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.headers["host"] = self.host.partition("://")[2]
        if http_auth:
            self.headers["authorization"] = f"Basic {b64encode(http_auth.encode()).decode()}"
        self._tls = ssl.create_default_context(cafile=ca_certs) if self.use_ssl else None
        self._idle: list[socket.socket] = []
        self._owner = os.getpid()

    def perform_request(
        self,
        method: str,
        url: str,
        params: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        timeout: float | None = None,
        ignore: Collection[int] = (),
        headers: Mapping[str, str] | None = None,
    ) -> tuple[int, dict[str, str], bytes]:
        target = self.url_prefix + url + (f"?{urlencode(params)}" if params else "")
        body = body or b""
        fields = {**self.headers, **(headers or {}), "content-length": len(body)}
        lines = "".join([f"{name}: {value}\r\n" for name, value in fields.items()])
        request = f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode() + body
        try:
            status, reply = self._exchange(request, timeout or self.timeout, method == "HEAD")
        except ssl.SSLError as error:
            self.close()
            raise exceptions.SSLError("N/A", str(error), error) from error
        except TimeoutError as error:
            raise exceptions.ConnectionTimeout("TIMEOUT", str(error), error) from error
        except (OSError, httptools.HttpParserError) as error:
            self.close()  # The other idle sockets most likely died with this one.
            raise exceptions.ConnectionError("N/A", str(error), error) from error
        data = b"".join(reply.body)
        if not 200 <= status < 300 and status not in ignore:
            self._raise_error(
                status, data.decode(errors="replace"), reply.headers.get("content-type")
            )
        return status, reply.headers, data

    def close(self) -> None:
        idle, self._idle = self._idle, []
        while idle:
            idle.pop().close()

    def _exchange(self, request: bytes, timeout: float, headers_only: bool) -> tuple[int, _Reply]:
        channel, reply = self._take_socket(), _Reply()
        parser = httptools.HttpResponseParser(reply)
        try:
            if channel.gettimeout() != timeout:
                channel.settimeout(timeout)
            channel.sendall(request)
            while not (reply.has_headers if headers_only else reply.is_complete):
                if not (data := channel.recv(RECEIVE_BYTES)):
                    if reply.has_headers and not reply.headers.keys() & FRAMING_HEADERS:
                        reply.headers["connection"] = "close"
                        break
                    raise ConnectionResetError("the connection closed before the reply ended")
                parser.feed_data(data)
        except BaseException:
            channel.close()
            raise
        if reply.headers.get("connection", "").lower() == "close":
            channel.close()
        else:
            self._idle.append(channel)
        return parser.get_status_code(), reply

    def _take_socket(self) -> socket.socket:
        if self._owner != os.getpid():
            self._owner = os.getpid()
            self.close()
        try:
            return self._idle.pop()
        except IndexError:
            channel = socket.create_connection((self.hostname, self.port), CONNECT_SECONDS)
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            return self._tls.wrap_socket(channel, server_hostname=self.hostname)
        return channel
