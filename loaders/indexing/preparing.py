"""From a product to the document that the index holds, and back."""

import msgspec

from shopbase.bulk import Write
from shopbase.documents import Document, Terms, attribute_number, attribute_value
from shopbase.products import Product, category_nodes
from shopbase.text import Analyzer, fingerprint

_encode = msgspec.json.Encoder().encode


def prepare(product: Product, analyzer: Analyzer) -> Document:
    values, numbers, words = [], [], []
    for name, given in product.attributes.items():
        for value in given if isinstance(given, list) else (given,):
            values.append(attribute_value(name, value))
            if isinstance(value, str):
                words.append(value)
            elif not isinstance(value, bool):
                numbers.append(attribute_number(name, value))
    nodes = list(dict.fromkeys(node for path in product.category for node in category_nodes(path)))
    analyse = analyzer.analyse
    terms = Terms(
        analyse(product.title),
        analyse(product.brand) if product.brand else "",
        analyse(" ".join(product.category)) if nodes else "",
        analyse(product.description) if product.description else "",
        analyse(" ".join(dict.fromkeys(words))) if words else "",
    )
    public = _encode(msgspec.structs.replace(product, private={}) if product.private else product)
    key = fingerprint(public + _encode(terms))
    return Document(key, msgspec.Raw(public), terms, product.private, nodes, values, numbers)


def to_write(product_id: str, document: Document) -> Write:
    return Write("index", product_id, _encode(document))


def restore(document: Document) -> Product:
    product = msgspec.json.decode(document.product, type=Product)
    product.private = document.private
    return product
