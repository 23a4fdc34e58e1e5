"""Gives the tables of a manifest in the form of a properties file, so that one importer reads both."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from contracts_pipeline.interop.dbt.manifest import Manifest, config_of, is_ephemeral, relation_of
from contracts_pipeline.interop.dbt.nodes import Node, settings_of

_TEST_DEFAULTS = {"fail_calc": "count(*)", "warn_if": "!= 0", "error_if": "!= 0"}


def own_tables(manifest: Manifest) -> dict[str, Node]:
    """Returns the tables that the project itself builds or declares, without those of installed packages."""
    return {
        id_: node
        for id_, node in manifest.tables.items()
        if manifest.project in (None, node.get("package_name")) and not is_ephemeral(node)
    }


def as_properties(manifest: Manifest) -> Iterator[Node]:
    names = _names(manifest)
    by_relation = {node.get("relation_name"): names[id_] for id_, node in manifest.tables.items()}
    owners = {group["name"]: group.get("owner") for group in (manifest.content.get("groups") or {}).values()}
    tests = defaultdict(list)
    for test in manifest.nodes.values():
        if test.get("resource_type") == "test":
            for id_ in _tested(test):
                tests[id_].append(_as_test(test, id_, names))

    def with_names(holder: Node) -> list[Node]:
        """Compiling replaces the `ref` of a foreign key with the table's name in the database."""
        constraints = holder.get("constraints") or ()
        return [each | {"to": each.get("to") and by_relation.get(each["to"], each["to"])} for each in constraints]

    for id_, node in own_tables(manifest).items():
        config = config_of(node)
        built = manifest.built_columns(id_)
        yield {key: node.get(key) for key in ("description", "freshness", "loaded_at_field", "loaded_at_query")} | {
            "name": names[id_],
            **dict(zip(("identifier", "schema", "database"), reversed(relation_of(node)), strict=False)),
            "tags": node.get("tags") or [],
            "meta": {"owner": owners.get(node.get("group"))}
            | (node.get("source_meta") or {})
            | settings_of(node)["meta"],
            "contract": config.get("contract"),
            "columns": [column | {"constraints": with_names(column)} for column in _columns(node, built)],
            "constraints": with_names(node),
            "data_tests": tests[id_],
        }


def _names(manifest: Manifest) -> dict[str, str]:
    """Names each table as dbt does. Where that is not enough, a version or the source's name is added."""
    counts = Counter(node["name"] for node in manifest.tables.values())

    def name(node: Node) -> str:
        if node.get("version") is not None:
            return f"{node['name']}_v{node['version']}"
        is_shared = counts[node["name"]] > 1 and "source_name" in node
        return f"{node['source_name']}_{node['name']}" if is_shared else str(node["name"])

    return {id_: name(node) for id_, node in manifest.tables.items()}


def _columns(node: Node, built: dict[str, str]) -> list[Node]:
    """Returns the documented columns, and then the others that the catalog has. A declared type comes first."""
    types = {name.lower(): written for name, written in built.items()}
    listed = list((node.get("columns") or {}).values())
    known = {str(column["name"]).lower() for column in listed}
    listed += [{"name": name} for name in built if name.lower() not in known]
    return [column | {"data_type": column.get("data_type") or types.get(column["name"].lower())} for column in listed]


def _tested(test: Node) -> list[str]:
    """Returns the tables that a test is about. A source's test is attached to nothing, but reads the source last."""
    parents = (test.get("depends_on") or {}).get("nodes") or []
    if not test.get("test_metadata"):
        return list(parents)
    sources = [id_ for id_ in parents if id_.startswith("source.")]
    return [test["attached_node"]] if test.get("attached_node") else (sources or parents)[-1:]


def _as_test(test: Node, own: str, names: dict[str, str]) -> Node:
    generic = test.get("test_metadata") or {"name": test["name"]}
    arguments = dict(generic.get("kwargs") or {})
    parents = (test.get("depends_on") or {}).get("nodes") or ()
    if "to" in arguments and (parent := next((id_ for id_ in parents if id_ != own), own)) in names:
        arguments["to"] = names[parent]
    config = {key: value for key, value in test["config"].items() if value not in (None, _TEST_DEFAULTS.get(key))}
    kind = ".".join(filter(None, (generic.get("namespace"), generic["name"])))
    return {"test_name": kind, "arguments": arguments, "config": config}
