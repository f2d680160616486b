"""The WSGI application."""

import time
from collections import defaultdict
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import falcon
import msgspec

from rerank.pages import Page
from shopbase.errors import BusyError, InputError, NoCatalogError, ShoprankError
from shoprank.service.access import require_admin
from shoprank.service.monitoring import Monitor
from shoprank.service.openapi import Failure, openapi_document
from shoprank.service.routes import ROUTES, Route
from shoprank.shop import Shop

Responder = Callable[[falcon.Request, falcon.Response], None]

WEB = Path(__file__).parent / "web"
STATUS = {InputError: 400, NoCatalogError: 404, BusyError: 409}
PAGE_POLICY = "default-src 'self'; img-src * data:; style-src 'self' 'unsafe-inline'"


def create_app(shop: Shop, address: str) -> falcon.App[Any, Any]:
    """`address` is what the server listens on."""
    app: falcon.App[Any, Any] = falcon.App()
    app.set_error_serializer(_write_failure)
    monitor = Monitor(shop)
    responders: defaultdict[str, dict[str, Responder]] = defaultdict(dict)
    for route in ROUTES:
        responders[route.path][f"on_{route.method.lower()}"] = _responder(
            route, shop, monitor, address
        )
    responders["/healthz"]["on_get"] = monitor.on_get_health
    responders["/readyz"]["on_get"] = monitor.on_get_readiness
    responders["/metrics"]["on_get"] = monitor.on_get_metrics
    responders["/openapi.json"]["on_get"] = _fixed(
        msgspec.json.encode(openapi_document()), falcon.MEDIA_JSON
    )
    responders["/"]["on_get"] = _fixed((WEB / "storefront.html").read_bytes(), falcon.MEDIA_HTML)
    responders["/docs"]["on_get"] = _fixed((WEB / "docs.html").read_bytes(), falcon.MEDIA_HTML)
    for path, methods in responders.items():
        if "on_get" in methods:  # Load balancers probe with HEAD. Falcon drops the body.
            methods["on_head"] = methods["on_get"]
        app.add_route(path, SimpleNamespace(**methods))
    app.add_static_route("/web", WEB)
    if (swagger := find_spec("swagger_ui")) and swagger.origin:
        app.add_static_route("/swagger", Path(swagger.origin).parent / "static")
    return app


def _responder(route: Route, shop: Shop, monitor: Monitor, address: str) -> Responder:
    decoder, name = msgspec.json.Decoder(route.body), f"{route.method} {route.path}"

    def respond(request: falcon.Request, response: falcon.Response) -> None:
        start, status = time.perf_counter(), 500
        try:
            if route.is_admin:
                require_admin(request, shop.settings.service.admin_key, address)
            result = route.call(shop, _read(request, route, decoder))
            response.data, status = msgspec.json.encode(result), 200
            if isinstance(result, Page):
                monitor.count_page(result)
        except ShoprankError as error:
            status = STATUS.get(type(error), 503)
            raise falcon.HTTPError(status, description=str(error)) from None
        except falcon.HTTPError as error:
            status = error.status_code
            raise
        finally:
            monitor.count_request(name, status, time.perf_counter() - start)

    return respond


def _read(request: falcon.Request, route: Route, decoder: "msgspec.json.Decoder[Any]") -> Any:
    limit = route.max_bytes
    if (request.content_length or 0) > limit or len(body := request.stream.read(limit + 1)) > limit:
        raise falcon.HTTPContentTooLarge(description=f"Send at most {limit:,} bytes at a time.")
    try:
        if route.method == "GET":
            return msgspec.convert(request.params, route.body, strict=False)
        return decoder.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"Correct the request: {error}.") from None


def _fixed(content: bytes, media_type: str) -> Responder:
    def respond(_: falcon.Request, response: falcon.Response) -> None:
        response.data, response.content_type = content, media_type
        response.set_header("Content-Security-Policy", PAGE_POLICY)

    return respond


def _write_failure(_: falcon.Request, response: falcon.Response, error: falcon.HTTPError) -> None:
    response.content_type = falcon.MEDIA_JSON
    response.data = msgspec.json.encode(Failure(error.description or error.title))
