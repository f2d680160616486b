"""Gives documents their embeddings. A text that the live catalogue holds is not embedded again."""

from collections.abc import Iterator
from itertools import islice

import msgspec
import numpy as np

from shopbase.cluster import Cluster, SearchReply, SourceHit
from shopbase.documents import Document
from shopbase.embedding import embedder_for
from shopbase.products import PATH_SEPARATOR, Product
from shopbase.text import fingerprint

BATCH_PRODUCTS = 1000
MAX_CHARACTERS = 400

Prepared = Iterator[tuple[Product, Document]]


class _Embedded(msgspec.Struct, gc=False):
    vector_key: int
    vector: bytes


_REPLY = msgspec.json.Decoder(SearchReply[SourceHit[_Embedded]])


def with_vectors(cluster: Cluster, model: str | None, prepared: Prepared) -> Prepared:
    return _embedded(cluster, model, prepared) if model else prepared


def _embedded(cluster: Cluster, model: str, prepared: Prepared) -> Prepared:
    while batch := list(islice(prepared, BATCH_PRODUCTS)):
        texts = {}
        for product, document in batch:
            text = _text(product)
            document.vector_key = fingerprint(f"{model} {text}".encode())
            texts[document.vector_key] = text
        vectors = _stored_vectors(cluster, list(texts))
        if missing := [key for key in texts if key not in vectors]:
            floats = embedder_for(model).embed([texts[key] for key in missing])
            scaled = np.round(127 * floats / np.abs(floats).max(axis=1, keepdims=True))
            # Zeros fill the last four bytes, as serving keeps vectors in 32-bit words.
            whole = np.pad(scaled, ((0, 0), (0, -scaled.shape[1] % 4))).astype(np.int8)
            vectors.update(zip(missing, map(bytes, whole), strict=True))
        for _, document in batch:
            document.vector = vectors[document.vector_key]
            document.key ^= document.vector_key
        yield from batch


def _text(product: Product) -> str:
    kind = f". {product.category[0].rpartition(PATH_SEPARATOR)[2]}" if product.category else ""
    return product.title[:MAX_CHARACTERS] + kind


def _stored_vectors(cluster: Cluster, keys: list[int]) -> dict[int, bytes]:
    body = {
        "size": len(keys),
        "query": {"terms": {"vector_key": keys}},
        "collapse": {"field": "vector_key"},
    }
    path = f"/{cluster.alias('products')}/_search?ignore_unavailable=true"
    hits = cluster.fetch(path, body, _REPLY).hits.hits
    return {hit.source.vector_key: hit.source.vector for hit in hits}
