"""What the benchmarks share: their options, scratch shops, child processes and a catalogue."""

import argparse
import resource
import sys
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from shoprank import Shop

T = TypeVar("T")


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--url", help="the cluster; by default SHOPRANK_URL, or the local node")
    return parser


@contextmanager
def scratch_shop(url: str | None) -> Iterator[Shop]:
    with Shop(url, f"benchmark-{uuid.uuid4().hex[:8]}") as shop:
        try:
            yield shop
        finally:
            shop.close()
            shop.cluster.client.indices.delete(index=f"shoprank.{shop.name}.*")


def in_child(job: Callable[..., T], *arguments: Any) -> T:
    """A child inherits its parent's peak memory, so the parent does no work itself."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as child:
        return child.submit(job, *arguments).result()


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Bytes on macOS, else kilobytes.
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def write_catalog(path: Path, count: int) -> None:
    """The demo's products, each with a model number of its own, as JSON Lines."""
    from shoprank.demo.catalog import generate_products

    with path.open("wb") as file:
        number = 0
        while number < count:
            for product in generate_products(seed=number)[: count - number]:
                number += 1
                product.id, product.title = f"P{number}", f"{product.title} MX{number}"
                file.write(msgspec.json.encode(product) + b"\n")
