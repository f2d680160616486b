"""Small builders for the tests that go through `Shop`."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import numpy as np
import pandas as pd

from shoprank import Shop
from shoprank.service.server import free_port

START = pd.Timestamp("2026-03-01", tz="UTC")


def product(product_id, title, **fields):
    return {"id": str(product_id), "title": title, **fields}


def ids(page):
    return [hit.id for hit in page.hits]


def lamps(count=30):
    """Products that match `lamp` equally well."""
    return [product(f"l{n:03}", f"Desk lamp {100 + n}", price=20 + n % 7) for n in range(count)]


def lamp_log(searches=600, liked=("l007",), bought=("l007",), seed=0, shown=12):
    """A flat log of shuffled pages, on which shoppers favour the `liked` lamps."""
    random, rows = np.random.default_rng(seed), []
    for number in range(searches):
        for position, lamp in enumerate(random.permutation(shown), 1):
            lamp_id = f"l{lamp:03}"
            clicked = random.random() < (0.8 if lamp_id in liked else 0.08) * position**-0.6
            purchased = clicked and random.random() < (0.5 if lamp_id in bought else 0.02)
            when = START + pd.Timedelta(minutes=number)
            shopper, outcome = f"u{number % 97}", (int(clicked), int(purchased))
            rows.append((f"s{seed}-{number}", when, "lamp", shopper, lamp_id, position, *outcome))
    columns = "query_id timestamp query user_id product_id position clicked purchased"
    return pd.DataFrame(rows, columns=columns.split())


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def open_shop(url, cluster, **options):
    return Shop(url, cluster.shop, **options)


def command(url, cluster, *words):
    return [
        sys.executable,
        "-m",
        "shoprank",
        "--url",
        url,
        "--shop",
        cluster.shop,
        *map(str, words),
    ]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def answers(client, path):
    try:
        return client.get(path).status_code == 200
    except httpx.TransportError:
        return False


@contextmanager
def serving(url, cluster, wait_for="/readyz", **environment):
    """A real `shoprank serve`, and a client for it."""
    port = free_port(0)
    words = command(url, cluster, "serve", "--port", port)
    with (
        subprocess.Popen(words, env={**os.environ, **environment}) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        try:
            wait_until(lambda: server.poll() is not None or answers(client, wait_for))
            client.server = server
            yield client
        finally:
            server.terminate()
