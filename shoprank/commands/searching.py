"""`shoprank search`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from shoprank.commands.options import open_shop, shop_options, show
from shoprank.commands.terminal import shortened, table

if TYPE_CHECKING:
    from rerank.pages import Page

BOUNDS = {">=": "gte", "<=": "lte", ">": "gt", "<": "lt"}


def _filters(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    filters: dict[str, Any] = {}
    for condition in given:
        if not (parts := re.fullmatch(r"(.+?)\s*(>=|<=|>|<|=)\s*(.*)", condition)):
            raise click.BadParameter("write it as brand=Acme or 'price<=50'.")
        name, sign, value = parts.groups()
        held = filters.setdefault(name, [] if sign == "=" else {})
        if isinstance(held, list) != (sign == "="):
            raise click.BadParameter(f"give {name} either values or bounds.")
        filters[name] = [*held, value] if sign == "=" else {**held, BOUNDS[sign]: value}
    return filters


@click.command()
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--size", default=24, show_default=True, help="Hits on the page.")
@click.option("--offset", default=0, help="Hits to skip.")
@click.option(
    "--filter",
    "filters",
    multiple=True,
    callback=_filters,
    help="brand=Acme or 'price<=50'. Repeatable.",
)
@click.option("--facet", "facets", multiple=True, help="Count this field's values. Repeatable.")
@click.option(
    "--sort", default="relevance", help="price_asc, price_desc, newest, rating or popularity."
)
@click.option("--ranker", help="bm25f, prior or learned. Default: the best there is.")
@click.option("--explain", is_flag=True, help="Show the factors of each score.")
@click.option("--log/--no-log", default=True, help="Log the search.")
@shop_options
def search(words: tuple[str, ...], **options: Any) -> None:
    """Print a page of results."""
    with open_shop() as shop:
        page = shop.search(" ".join(words), **options)
    show(page, _describe)


def _describe(page: Page) -> Iterator[str]:
    model = f" {page.model}" if page.model else ""
    yield f"{page.total:,} products, ranked by {page.ranker}{model}"
    rows = [("#", "id", "title", "price", "score", "")]
    for hit in page.hits:
        product, factors = hit.product, hit.explanation.factors if hit.explanation else {}
        price = f"{product['price']:,.2f}" if "price" in product else ""
        because = " x ".join(f"{name} {value:.3g}" for name, value in factors.items())
        title = shortened(product["title"], 60)
        rows.append(
            (
                str(hit.position),
                hit.id,
                title,
                price,
                f"{hit.score:.4g}",
                because and f"= {because}",
            )
        )
    if page.hits:
        yield from table(rows, "><<>><")
    for name, values in page.facets.items():
        yield f"{name}: " + ", ".join(f"{value.value} ({value.count:,})" for value in values)


COMMANDS = [search]
