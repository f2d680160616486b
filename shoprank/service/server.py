"""Runs the service under Granian."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from functools import partial
from typing import Any

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from shopbase.errors import InputError

REQUEST_THREADS = 4
STOP_SECONDS = 20


def run_service(url: str | None, name: str, settings: str | None, host: str, port: int) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    address = _usable_address(host, port)
    multiprocessing.set_start_method("spawn", force=True)
    shown = f"[{host}]" if ":" in host else host
    print(f"Serving the shop {name!r} at http://{shown}:{port} (API: /docs).", file=sys.stderr)
    Granian(
        "shoprank",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        blocking_threads=REQUEST_THREADS,
        log_level=LogLevels.error,
        workers_kill_timeout=STOP_SECONDS,
    ).serve(target_loader=partial(_worker_app, url, name, settings, address), wrap_loader=False)


def free_port(preferred: int) -> int:
    try:
        listener = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return int(listener.getsockname()[1])


def _usable_address(host: str, port: int) -> str:
    """Granian shares a port with another server in silence, so see first that it is free."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None
    return str(address[0])


def _worker_app(url: str | None, name: str, settings: str | None, address: str) -> Any:
    from shoprank.service.app import create_app
    from shoprank.shop import Shop

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("opensearch").setLevel(logging.ERROR)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return create_app(Shop(url, name, settings=settings), address)


def _stop_with_parent() -> None:
    """A worker whose parent was killed must not keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
