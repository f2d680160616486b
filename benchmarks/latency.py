"""Milliseconds for a page of 24, from shoprank and from plain OpenSearch on the same products.

    python benchmarks/latency.py --products 120000

shoprank runs with its defaults: a model trained on simulated shoppers, and logging on. Plain
OpenSearch runs combined_fields on one merged segment, through opensearch-py. Each query is one
to three words of a title and is asked once of each system, in a random order of systems.
"""

import http.client
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import msgspec
import numpy as np
from harness import argument_parser, scratch_shop, write_catalog
from opensearchpy import OpenSearch, helpers

from loaders.feeds import Feed
from shopbase.products import Product
from shoprank import Shop
from shoprank.demo.loop import simulate_traffic
from shoprank.demo.shoppers import Shoppers, needs_from_titles
from shoprank.service.server import free_port

PAGE, WINDOW = 24, 100
WARM_UP, TIMED = 2000, 1000
SIMULATED_SEARCHES = 8000
READY_SECONDS = 600


def index_plain(shop: Shop, products: list[Product]) -> Callable[..., Any]:
    client, index = OpenSearch(shop.cluster.address, timeout=600), f"shoprank.{shop.name}.plain"
    fields = {name: {"type": "text", "analyzer": "english"} for name in ("title", "description")}
    fields["brand"] = {**fields["title"], "fields": {"exact": {"type": "keyword"}}}
    fields["price"] = {"type": "double"}
    client.indices.create(index=index, body={"mappings": {"dynamic": False, "properties": fields}})
    helpers.bulk(client, ({"_index": index, "_source": msgspec.to_builtins(p)} for p in products))
    client.indices.forcemerge(index=index, max_num_segments=1)
    client.indices.refresh(index=index)

    def search(query: str, size: int = PAGE, **more: Any) -> Any:
        match = {"query": query, "fields": ["title^3", "brand^2", "description"]}
        body = {"size": size, "query": {"combined_fields": match}, **more}
        return client.search(index=index, body=body)["hits"]["hits"]

    return search


def distinct_queries(products: list[Product], random: Random) -> list[str]:
    queries: dict[str, None] = {}
    for product in random.choices(products, k=50 * (WARM_UP + TIMED)):
        words = product.title.lower().split()
        queries[" ".join(random.sample(words, min(len(words), random.randint(1, 3))))] = None
    return list(queries)[: WARM_UP + TIMED]


@contextmanager
def serving(shop: Shop) -> Iterator[Callable[[str, Any], Any]]:
    port = free_port(0)
    words = ["serve", "--url", shop.cluster.address, "--shop", shop.name, "--port", str(port)]
    with (
        subprocess.Popen([sys.executable, "-m", "shoprank", *words]) as server,
        closing(http.client.HTTPConnection("127.0.0.1", port)) as connection,
    ):

        def send(route: str, body: Any = None) -> Any:
            connection.request("POST" if body else "GET", route, body and json.dumps(body).encode())
            reply = connection.getresponse()
            if (result := json.load(reply)) and reply.status != 200:
                raise ConnectionError(result)
            return result

        try:
            for _ in range(READY_SECONDS):
                with suppress(ConnectionError):
                    send("/readyz")
                    break
                connection.close()
                time.sleep(1)
            yield send
        finally:
            server.terminate()


def measure(shop: Shop, catalog: Path) -> None:
    products, random = list(Feed(catalog, shop.settings.catalog)), Random(0)
    shop.index(catalog)
    plain = index_plain(shop, products)
    simulate_traffic(shop, Shoppers(needs_from_titles(products), products), SIMULATED_SEARCHES)
    trees = shop.train(force=True).model.trees
    queries = distinct_queries(products, random)
    found = {q: [hit["_source"]["id"] for hit in plain(q, WINDOW)] for q in queries}
    print(f"{len(products):,} products, {trees} trees\n")
    del products
    shop.warm_up()
    brands = {"brands": {"terms": {"field": "brand.exact", "size": 50}}}
    cheap = {"range": {"price": {"lt": 100}}}
    narrowed: dict[str, Any] = {"filters": {"price": {"lt": 100}}, "facets": ["brand"]}
    with serving(shop) as send:
        calls: dict[str, Callable[[str], Any]] = {
            "plain OpenSearch": plain,
            "`Shop.search`": lambda q: shop.search(q, PAGE),
            "`POST /search`": lambda q: send("/search", {"query": q, "size": PAGE}),
            "`POST /rerank`, 100 ids": lambda q: send("/rerank", {"query": q, "ids": found[q]}),
            "plain OpenSearch, filter and facet": lambda q: plain(
                q, aggs=brands, post_filter=cheap
            ),
            "`Shop.search`, filter and facet": lambda q: shop.search(q, PAGE, **narrowed),
            "`Shop.search`, highlighted": lambda q: shop.search(q, PAGE, highlight=True),
            "`Shop.search`, misspelt": lambda q: shop.search(q[:2] + q[3:], PAGE),
            "`GET /suggest`": lambda q: send(f"/suggest?q={quote(q[:5])}"),
        }
        times: dict[str, list[float]] = {name: [] for name in calls}
        for query in queries:
            for name in random.sample(list(calls), len(calls)):
                start = time.perf_counter()
                calls[name](query)
                times[name].append(1000 * (time.perf_counter() - start))
    print("| call | p50 | p99 | p50 / plain |\n|---|--:|--:|--:|")
    baseline = np.median(times["plain OpenSearch"][-TIMED:])
    for name, milliseconds in times.items():
        p50, p99 = np.percentile(milliseconds[-TIMED:], [50, 99])
        print(f"| {name} | {p50:.2f} | {p99:.2f} | {p50 / baseline:.2f} |")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--products", type=int, default=120_000, help="how many to generate")
    parser.add_argument("--catalog", type=Path, help="a feed of your own instead")
    options = parser.parse_args()
    with TemporaryDirectory() as folder, scratch_shop(options.url) as shop:
        catalog = options.catalog or Path(folder, "products.jsonl")
        if not options.catalog:
            write_catalog(catalog, options.products)
        measure(shop, catalog)


if __name__ == "__main__":
    main()
