def undescribed(node, path):
    """Every schema, field, route and parameter below `node` that has no description."""
    children = enumerate(node) if isinstance(node, list) else node.items() if isinstance(node, dict) else ()
    for key, child in children:
        needs_one = path[-1] in ("schemas", "properties", "parameters") or path[-2:-1] == ("paths",)
        if needs_one and not child.get("description"):
            yield (*path, child.get("name", key))
        if key != "examples":
            yield from undescribed(child, (*path, key))


def test_everything_in_the_openapi_document_is_described(embedded):
    document = embedded.read("/openapi.json")
    assert list(undescribed(document, ("",))) == []

    del document["components"]["schemas"]["Gate"]["properties"]["verdict"]["description"]
    del document["paths"]["/runs"]["get"]["description"]
    assert [path[-1] for path in undescribed(document, ("",))] == ["get", "verdict"]
