"""What a caller gets back."""

from typing import Annotated, Any

import msgspec

EncodedProduct = Annotated[Any, msgspec.Meta(extra_json_schema={"type": "object"})]
"""A msgspec.Raw. It goes from the index to an HTTP reply without being decoded."""


class Explanation(msgspec.Struct, omit_defaults=True):
    factors: dict[str, float]
    """Their product is the score."""
    features: dict[str, float | None]


class Hit(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    position: int
    score: float
    product_json: EncodedProduct = msgspec.field(name="product", default=None)
    explanation: Explanation | None = None

    @property
    def product(self) -> dict[str, Any]:
        """The product's public fields. Empty in the hits of `rerank`."""
        return msgspec.json.decode(self.product_json or b"{}", type=dict)

    def __repr__(self) -> str:
        title = self.product.get("title")
        return f"Hit(id={self.id!r}, position={self.position}, score={self.score:.4g}, {title=})"


class FacetValue(msgspec.Struct):
    value: str
    count: int


class Page(msgspec.Struct, kw_only=True):
    query_id: str
    ranker: str
    model: str | None
    fallback: str | None
    """Why the learned ranker did not rank this page: `no_model` or `broken_model`."""
    total: int
    hits: list[Hit]
    facets: dict[str, list[FacetValue]]

    def to_dict(self) -> dict[str, Any]:
        """The page as the HTTP service sends it."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict)
