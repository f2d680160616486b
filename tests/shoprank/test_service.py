import re

import jsonschema
import pytest

from tests.shops import answers, lamp_log, lamps, product, serving, wait_until


@pytest.fixture(scope="module")
def service(url, module_cluster, module_shop):
    module_shop.index(lamps())
    with serving(url, module_cluster) as client:
        yield client


def hit_ids(reply):
    return [hit["id"] for hit in reply.json()["hits"]]


def test_a_search_and_its_click_are_logged_as_ubi(service, module_cluster):
    page = service.post("/search", json={"query": "lamp", "size": 2, "user_id": "u1"}).json()
    assert page["hits"][0]["product"] == {"id": "l000", "title": "Desk lamp 100", "price": 20}
    click = {"action": "click", "product_id": "l000", "query_id": page["query_id"], "event_id": "e"}
    reply = service.post("/events", json=[click, {"action": "wink"}]).json()
    assert (reply["accepted"], reply["rejected"][0]["index"]) == (1, 1)
    client, queries = module_cluster.client, module_cluster.alias("queries")
    event = client.get(index=module_cluster.alias("events"), id="e")["_source"]
    assert event["event_attributes"]["object"]["object_id"] == "l000"
    wait_until(lambda: client.exists(index=queries, id=page["query_id"]))
    logged = client.get(index=queries, id=page["query_id"])["_source"]
    assert (logged["user_query"], logged["client_id"]) == ("lamp", "u1")
    assert logged["query_response_hit_ids"] == ["l000", "l001"]
    assert logged["query_attributes"]["prices"] == [20, 21]


def test_a_running_service_picks_up_a_new_model(service, module_shop):
    module_shop.import_events(lamp_log())
    version = module_shop.train(force=True).model.version
    wait_until(lambda: service.post("/search", json={"query": "lamp"}).json()["model"] == version)
    assert (
        hit_ids(service.post("/rerank", json={"ids": ["l001", "l007"], "query": "lamp"}))[0]
        == "l007"
    )
    assert f'model="{version}"' in service.get("/metrics").text


def test_products_change_over_http(service):
    def found():
        return service.post("/search", json={"query": "teapot"}).json()["hits"]

    assert service.put("/products", json=[product("t", "Teapot")]).json()["applied"] == 1
    service.patch("/products", json=[{"id": "t", "price": 9}])
    assert found()[0]["product"]["price"] == 9
    service.request("DELETE", "/products", json={"ids": ["t"]})
    assert found() == []


def test_rules_synonyms_and_suggestions_over_http(service):
    rule = {"name": "first", "queries": ["light"], "pin": ["l020"]}
    assert service.put("/rules", json=[rule]).json() == service.get("/rules").json() == [rule]
    assert service.patch("/synonyms", json={"add": ["light => lamp"]}).status_code == 200
    assert service.get("/synonyms").json() == ["light => lamp"]
    found = hit_ids(service.post("/search", json={"query": "light"}))
    assert (found[0], len(found)) == ("l020", 24)
    assert service.request("DELETE", "/rules", json={"names": ["first"]}).json() == []
    (suggestion,) = service.get("/suggest", params={"q": "desk l", "size": 1}).json()["suggestions"]
    assert suggestion["text"].lower() == "desk lamp"
    assert service.get("/suggest").status_code == 400


def test_a_body_can_never_name_a_file_on_the_server(service):
    assert service.put("/products", json=["/etc/passwd"]).status_code == 400


@pytest.mark.parametrize("header", [{"Host": "shop.example"}, {"X-Forwarded-For": "192.0.2.1"}])
def test_without_a_key_only_local_callers_change_products(service, header):
    assert (
        service.put("/products", json=[product("t", "Teapot")], headers=header).status_code == 403
    )


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"", 400, "Correct the request"),
        (b"\xff", 400, "Correct the request"),
        (b"{}", 400, "query is empty"),
        (b'{"query": ""}', 400, "query is empty"),
        (b'{"query": "a", "sise": 3}', 400, "`sise`"),
        (b'{"query": "a", "size": 1e9}', 400, "size"),
        (b'{"query": "' + b"a" * 600 + b'"}', 400, "Shorten"),
        (b" " * 1_100_000, 413, "at most"),
    ],
    ids=range(8),
)
def test_a_bad_request_gets_a_message(service, body, status, message):
    reply = service.post("/search", content=body)
    assert reply.status_code == status
    assert message in reply.json()["error"]


def test_deep_nesting_is_refused(service):
    assert service.post("/events", content=b"[" * 100_000).status_code == 400


def test_the_examples_in_the_openapi_document_work_and_fit_its_schemas(service):
    document = service.get("/openapi.json").json()
    for path in ("/search", "/rerank", "/events"):
        operation = document["paths"][path]["post"]
        request = operation["requestBody"]["content"]["application/json"]
        reply = service.post(path, json=request["example"])
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(request["example"], {**document, **request["schema"]})
        jsonschema.validate(reply.json(), {**document, **schema})


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_pages_load_everything_from_the_service_itself(service, page):
    links = re.findall(r'(?:src|href)="((?!data:)[^"]+)"', service.get(page).text)
    assert len(links) >= 2
    assert all(answers(service, f"/{link}") for link in links)


def test_a_service_waits_for_its_catalogue_and_logs_everything_before_it_stops(url, cluster, shop):
    with serving(url, cluster, "/healthz", SHOPRANK_ADMIN_KEY="open sesame") as service:
        assert service.get("/readyz").status_code == 503
        assert service.post("/search", json={"query": "lamp"}).status_code == 404
        shop.index(lamps())
        wait_until(lambda: answers(service, "/readyz"))
        for key, status in (("guess", 401), ("open sesame", 200)):
            headers = {"Authorization": f"Bearer {key}"}
            assert service.put("/products", json=lamps(1), headers=headers).status_code == status
        for _ in range(20):
            service.post("/search", json={"query": "lamp"})
    assert service.server.returncode == 0
    assert shop.summarize_events().searches == 20


def test_a_killed_service_frees_its_port(url, cluster):
    with serving(url, cluster, "/healthz") as service:
        service.server.kill()
        assert wait_until(lambda: not answers(service, "/healthz"))


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_a_probe_may_use_head(service, path):
    reply = service.head(path)
    assert (reply.status_code, reply.content) == (200, b"")


@pytest.mark.parametrize(
    "headers", [{"Host": "a:b"}, {"Forwarded": "for=203.0.113.9"}, {"X-Real-IP": "203.0.113.9"}]
)
def test_without_a_key_a_proxied_or_misaddressed_caller_is_no_admin(service, headers):
    assert service.get("/rules", headers=headers).status_code == 403
