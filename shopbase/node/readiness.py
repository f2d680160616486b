"""Asks the node whether it is ours, and whether it can serve."""

import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import TypeVar

import msgspec
import psutil

from shopbase.errors import ClusterError
from shopbase.node.home import Home
from shopbase.node.process import is_alive
from shopbase.progress import Progress

T = TypeVar("T")

STAGE = "Starting OpenSearch"
START_SECONDS = 300
ANSWER_SECONDS = 5
SETTLE_SECONDS = 5
POLL_SECONDS = 0.1
LOG_LINES = 12


class Endpoint(msgspec.Struct, frozen=True):
    port: int
    version: str


class _Version(msgspec.Struct):
    number: str


class _Greeting(msgspec.Struct):
    cluster_name: str
    version: _Version


class _Health(msgspec.Struct):
    status: str
    initializing_shards: int
    unassigned_shards: int
    number_of_in_flight_fetch: int

    def is_stuck(self) -> bool:
        """Shards are missing, and nothing is being done about it."""
        is_busy = self.initializing_shards or self.number_of_in_flight_fetch
        return bool(self.unassigned_shards and not is_busy)


def greet(home: Home, port: int) -> Endpoint | None:
    """None unless it is this home's cluster that answers on the port."""
    greeting = _get(port, "/", _Greeting)
    if not greeting or greeting.cluster_name != home.cluster_name:
        return None
    # conda-forge builds the release from source, which marks it as a snapshot.
    return Endpoint(port, greeting.version.number.removesuffix("-SNAPSHOT"))


def wait_until_serving(home: Home, process: psutil.Process, progress: Progress) -> Endpoint | None:
    """Wait for the indices to open. None if the process exits first."""
    began = last_hope = time.monotonic()
    while is_alive(process):
        progress(STAGE, 0, None)
        port = _bound_port(home)
        endpoint = greet(home, port) if port else None
        health = _get(endpoint.port, "/_cluster/health", _Health) if endpoint else None
        now = time.monotonic()
        if not (health and health.is_stuck()):
            last_hope = now
        is_open = health and health.status != "red" and not health.initializing_shards
        # A damaged index stays red for good. It must not lock the user out of the others.
        if is_open or now - last_hope > SETTLE_SECONDS:
            progress(STAGE, 1, 1)
            return endpoint
        if now - began > START_SECONDS:
            raise ClusterError(
                f"The local node was not ready after {START_SECONDS} seconds. Try again to wait "
                f"longer, or end it with `shoprank node stop`. {log_tail(home)}"
            )
        time.sleep(POLL_SECONDS)
    return None


def log_tail(home: Home) -> str:
    """The last lines of the log, without Java's stack frames."""
    lines = home.log.read_text(encoding="utf-8", errors="replace").splitlines()
    told = [line for line in lines if line.strip() and not line.startswith("\t")]
    return "\n  ".join([f"The end of {home.log}:", *(line[:300] for line in told[-LOG_LINES:])])


def _bound_port(home: Home) -> int | None:
    try:
        return int(home.ports_file.read_text().rpartition(":")[2])
    except (FileNotFoundError, ValueError):
        return None


def _get(port: int, path: str, reply_type: type[T]) -> T | None:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=ANSWER_SECONDS)) as connection:
            connection.request("GET", path)
            return msgspec.json.decode(connection.getresponse().read(), type=reply_type)
    except (OSError, HTTPException, msgspec.DecodeError):
        return None
