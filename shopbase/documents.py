"""A product as the index holds it. index_templates/products.json maps the same layout."""

import struct

import msgspec

from shopbase.products import Attributes, Scalar

NAME_END = "\x1f"
"""Ends an attribute's name in `attribute_values` and `attribute_numbers`."""


class Terms(msgspec.Struct, omit_defaults=True, gc=False):
    """The analysed text of each field, as terms separated by spaces."""

    title: str = ""
    brand: str = ""
    category: str = ""
    description: str = ""
    attributes: str = ""


TEXT_FIELDS = Terms.__struct_fields__
POPULARITY_SIGNALS = ("popularity", "review_count", "likes", "shares")


class Document(msgspec.Struct, omit_defaults=True, gc=False):
    key: int
    """A fingerprint of `product` and `terms`: what is cached under it can never be stale."""
    product: msgspec.Raw
    """The public part of the product, as hits show it."""
    terms: Terms
    private: Attributes = {}
    category_nodes: list[str] = []
    attribute_values: list[str] = []
    """Names and values share one field, so any number of names needs one mapping."""
    attribute_numbers: list[str] = []


def attribute_value(name: str, value: Scalar) -> str:
    """An entry of `attribute_values`. 6, 6.0 and '6' are one value."""
    if isinstance(value, bool):
        value = "true" if value else "false"
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return f"{name}{NAME_END}{value}"


def attribute_number(name: str, number: float) -> str:
    """An entry of `attribute_numbers`. Entries of one name sort as their numbers do."""
    bits = int.from_bytes(struct.pack(">d", number + 0.0))
    ordered = bits ^ (2**64 - 1 if bits >> 63 else 2**63)
    return f"{name}{NAME_END}{ordered:016x}"
