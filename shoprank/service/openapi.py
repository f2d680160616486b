"""The OpenAPI document."""

from importlib.metadata import version
from typing import Any

import msgspec

from shoprank.service.routes import ROUTES

PROBES = {
    "/healthz": "200 while the process runs",
    "/readyz": "200 once the service is warm and holds the published model, else 503",
    "/metrics": "Prometheus metrics",
}


class Failure(msgspec.Struct):
    error: str


def openapi_document() -> dict[str, Any]:
    types = [Failure, *(t for r in ROUTES for t in (r.documented_body or r.body, r.reply))]
    (failure, *schemas), components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    paths: dict[str, Any] = {}
    for route, body, reply in zip(ROUTES, schemas[::2], schemas[1::2], strict=True):
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "summary": route.summary,
            "security": [{"adminKey": []}] if route.is_admin else [],
            "requestBody": {"required": True, **_json(body, example=route.example)},
            "responses": {
                "200": {"description": "Done", **_json(reply)},
                "default": {"description": "What went wrong, and what to do", **_json(failure)},
            },
        }
    for path, summary in PROBES.items():
        paths[path] = {"get": {"summary": summary, "responses": {"200": {"description": "Well"}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "shoprank", "version": version("shoprank")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"adminKey": {"type": "http", "scheme": "bearer"}},
        },
    }


def _json(schema: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema, **more}}}
