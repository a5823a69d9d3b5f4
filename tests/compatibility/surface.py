"""Observes Quadrank's public surface from outside, as one line of text for each name.

scripts/record_surface.py records a release with it, and test_surface.py holds today's code to that.
"""

import csv
import io
import json
import re
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pyarrow.parquet
import tomli_w
import trustme
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet
from prometheus_client.parser import text_string_to_metric_families

from tests.compatibility.sample_web import page, revise, sample_web
from tests.support.workers import running_workers

_PRINT_DESCRIPTORS = """
import importlib, pkgutil, sys, webcore.stubs
from google.protobuf.descriptor_pb2 import FileDescriptorSet
files = FileDescriptorSet()
for module in pkgutil.iter_modules(webcore.stubs.__path__, "webcore.stubs."):
    if module.name.endswith("_pb2"):
        importlib.import_module(module.name).DESCRIPTOR.CopyToProto(files.file.add())
sys.stdout.buffer.write(files.SerializeToString())
"""
_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean"}
_PAGES = ("/", "/ranking", "/embed", "/docs", "/opensearch.xml", "/logo", "/static/embed.js")


def observe(quadrank, python):
    """The sorted lines of each kind. `python` is the interpreter that Quadrank is installed in."""
    found = defaultdict(set)
    found["commands"] |= set(command_line(quadrank))
    found["grpc"] |= set(grpc(quadrank, python))
    files = ("--secret-file", "secret", "--tls-ca", "ca", "--tls-cert", "cert", "--tls-key", "key")
    write_inputs(quadrank)
    with sample_web() as (arts, science), running_workers(quadrank, 1, files) as workers:
        config = every_key(arts, science, workers.addresses)
        quadrank.configure(tomli_w.dumps(config))
        found["json"] |= set(writing_commands(quadrank, arts, science))
        found["config"] |= set(config_keys(config))  # an unknown key would have failed the crawl
        found["json"] |= set(reading_commands(quadrank, arts))
        found["exports"] |= set(exports(quadrank))
        with quadrank.serving() as server:
            found["routes"] |= set(routes(server))
            found["json"] |= set(responses(server))
            found["metrics"] |= set(metrics(server))
    return {kind: sorted(lines) for kind, lines in found.items()}


def in_parallel(function, arguments):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, arguments))


def command_line(quadrank, *command):
    """Commands, options, choices and environment variables, from `--help`."""
    text, name = quadrank(*command, "--help").stdout, " ".join(("quadrank", *command))
    yield name
    sections = dict(re.findall(r"^(\w+):\n((?:  .*\n)+)", text, re.M))
    for entry in re.findall(r"^  (\S.*(?:\n   .*)*)", sections.get("Options", ""), re.M):
        heading = re.split(r"  |\n", entry)[0]
        flags = re.findall(r"(?:^| )(--?\w[\w-]*)", heading)
        takes_value = not heading.endswith(flags[-1])
        yield from (f"{name} {flag}{' VALUE' * takes_value}" for flag in flags)
        yield from (f"{name} {flags[-1]} {choice}" for choice in _choices(heading))
        yield from (f"{name} ${each}" for each in re.findall(r"env\s+var:\s+(\w+)", entry))
    yield from (f"{name} {choice}" for choice in _choices(sections.get("Arguments", "")))
    below = re.findall(r"^  (\S+)", sections.get("Commands", ""), re.M)
    for lines in in_parallel(lambda each: list(command_line(quadrank, *command, each)), below):
        yield from lines


def _choices(text):
    return [
        one for listed in re.findall(r"<([\w-]+(?:\|[\w-]+)+)>", text) for one in listed.split("|")
    ]


def grpc(quadrank, python):
    printed = subprocess.check_output([python, "-c", _PRINT_DESCRIPTORS], cwd=quadrank.folder)
    for file in FileDescriptorSet.FromString(printed).file:
        yield from _types(file.package, file.message_type, file.enum_type)
        for service in file.service:
            for m in service.method:
                sent = "stream " * m.client_streaming + m.input_type
                returned = "stream " * m.server_streaming + m.output_type
                yield f"rpc {file.package}.{service.name}/{m.name}({sent}) returns ({returned})"


def _types(scope, messages, enums):
    for enum in enums:
        yield from (f"enum {scope}.{enum.name}.{v.name} = {v.number}" for v in enum.value)
    for message in messages:
        yield f"message {(name := f'{scope}.{message.name}')}"
        yield from _types(name, message.nested_type, message.enum_type)
        for field in message.field:
            kind = field.type_name or FieldDescriptorProto.Type.Name(field.type)
            repeated = "repeated " * (field.label == field.LABEL_REPEATED)
            yield f"field {name}.{field.name} = {field.number}: {repeated}{kind}"


def write_inputs(quadrank):
    authority, folder = trustme.CA(), quadrank.folder
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert")
    certificate.private_key_pem.write_to_path(folder / "key")
    (folder / "logo.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    (folder / "edges.tsv").write_text("a\tb\nb\tc\nc\ta\nd\ta\nhalf\n")
    quadrank("secret", "secret")
    quadrank.environment["SCIENCE_PASSWORD"] = "open"


def every_key(arts, science, workers):
    shared = {"exclude": ["/calendar/"], "ignore_selectors": ["aside"], "max_pages": 5000}
    shared |= {"sitemaps": True, "ca_file": "ca", "proxy": False}
    return {
        "sites": [arts.url("/g7/")],
        "crawl": shared
        | {"depth": 5, "rate": 0, "connections": 4, "timeout": "30s", "retries": 0}
        | {"user_agent": "Test", "trap_limit": 1000, "allow_networks": ["127.0.0.0/8"]}
        | {"resolve": [f"arts.test:{arts.port}:127.0.0.1"]},
        "rank": {"damping": 0.85, "rounds": 25, "sweeps": 10},
        "search": {"stop_words": "smart", "hidden": ["/g6/"], "synonyms": [["lab", "dune"]]}
        | {"deadline": 60, "cors_origins": ["*"], "page_order": "relevance"}
        | {"name": "Campus", "logo": "logo.svg", "colour": "#1e4d2b"},
        "cluster": {"workers": workers, "keep_snapshots": 9, "patience": 60}
        | {"secret_file": "secret", "tls_ca": "ca", "tls_cert": "cert", "tls_key": "key"},
        "domain": [
            {"name": "Arts", "root": arts.url(), "scope": [f"127.0.0.1:{arts.port}"], **shared}
            | {"workers": workers, "headers": {"X-Token": "1"}, "username": "a", "password": "b"},
            {"name": "Science", "root": science.url(), "shards": 2}
            | {"username": "a", "password_env": "SCIENCE_PASSWORD"},
        ],
    }


def config_keys(config):
    for table, content in config.items():
        yield table
        for keys in content if isinstance(content, list) else [content]:
            if isinstance(keys, dict):
                yield from (f"{table}.{key}" for key in keys)


def json_keys(path, value):
    """Every key's path, alone and with the type of its value. Null says nothing of the type."""
    yield path
    if value is not None:
        yield f"{path}: {_JSON_TYPES.get(type(value), 'number')}"
    if isinstance(value, dict):
        for key, each in value.items():
            name = "*" if path.endswith(".counts") else key  # its keys are the domains' names
            yield from json_keys(f"{path}.{name}", each)
    elif isinstance(value, list):
        for each in value:
            yield from json_keys(f"{path}[]", each)


def _json_of(quadrank, command, *arguments):
    done = quadrank(*command.split(), *arguments, "--json", status=None)
    assert done.returncode in (0, 3), done.stderr
    return list(json_keys(f"{command} $", json.loads(done.stdout)))


def writing_commands(quadrank, arts, science):
    """Leaves two snapshots of the crawl and one of an import, with the second published."""
    arts.pages["/g7/"] = page("Seventh", "amber", [(f"/{n}.pdf", "") for n in range(1100)])
    arts.pages["/robots.txt"].body += f"\nSitemap: {arts.url('/lost')}"  # which gets a note
    yield from _json_of(quadrank, "run", "--label", "first")
    revise(arts)
    yield from _json_of(quadrank, "crawl")
    yield from _json_of(quadrank, "rank")
    yield from _json_of(quadrank, "import", "edges.tsv")
    yield from _json_of(quadrank, "rollback", "first")
    quadrank("rollback", 2)
    (quadrank.folder / "empty.toml").touch()
    alone = ("-c", "empty.toml", "--data", "other")
    yield from _json_of(quadrank, "deploy", "compose", science.url(), *alone)
    yield from _json_of(quadrank, "explore", science.url(), "--radius", 0, "--depth", 1, *alone)


def reading_commands(quadrank, arts):
    judged = f"amber\t{arts.url()}\nnovelty\t{arts.url('/nowhere')}\n"
    (quadrank.folder / "queries.tsv").write_text(judged)
    calls = [
        *((name,) for name in ("report", "status", "snapshots", "audit")),
        *((f"analyze {name}",) for name in ("degrees", "levels", "hits")),
        ("analyze curvature", "--by", "none", "--no-menus", "--anchor", arts.url("/g1/p5")),
        ("compare", 1, 2),
        ("evaluate", "queries.tsv"),
        ("search", "the amber", "--explain", "--order", "relevance"),
        ("search", "ambre"),
        ("search", "the"),
        ("why", arts.url("/g0/p1")),
        ("why", arts.url("/moved")),
    ]
    for lines in in_parallel(lambda call: _json_of(quadrank, *call), calls):
        yield from lines


def exports(quadrank):
    tables = ("nodes", "links", "urls", "nodes --by domain", "links --by domain")
    calls = [f"{table} --format {form}" for table in tables for form in ("csv", "jsonl")]
    calls += [f"{table} --format parquet" for table in tables[:3]]
    calls += [f"graph{by} --format {f}" for by in ("", " --by host") for f in ("graphml", "gexf")]

    def export(call):
        file = quadrank.folder / call.replace(" ", "")
        quadrank("export", *call.split(), "-o", file)
        return [f"export {call}: {column}" for column in _columns(file, call.split()[-1])]

    for lines in in_parallel(export, calls):
        yield from lines
    quadrank("audit", "--csv", "audit.csv")
    yield from (f"audit --csv: {name}" for name in _columns(quadrank.folder / "audit.csv", "csv"))


def _columns(file, form):
    """In CSV with their positions, on which a reader may rely."""
    if form == "parquet":
        return [f"{field.name}: {field.type}" for field in pyarrow.parquet.read_schema(file)]
    text = file.read_text("utf-8-sig")
    if form == "csv":
        return [f"{n} {name}" for n, name in enumerate(next(csv.reader(io.StringIO(text))), 1)]
    if form == "jsonl":
        return {key for row in text.splitlines() for key in json_keys("$", json.loads(row))}
    root = ElementTree.fromstring(text)
    keys = [f"{k.get('for')} {k.get('attr.name')}" for k in root.iterfind(".//{*}key")]
    groups = root.iterfind(".//{*}attributes")
    return keys + [f"{group.get('class')} {a.get('title')}" for group in groups for a in group]


def routes(server):
    """The API as its OpenAPI document has it, and the pages by asking for them."""
    for path, methods in server.json("/openapi.json")["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}"
            for parameter in operation.get("parameters", ()):
                yield (line := f"{method.upper()} {path}?{parameter['name']}")
                if not parameter.get("required"):
                    yield f"{line} is optional"
    for path in _PAGES:
        response = server.get(path)
        yield f"GET {path}: {response.status} {response.headers.get_content_type()}"
    for path, usual, changes in (
        ("/", {"q": "amber"}, {"q": "dune", "order": "pagerank", "page": 2, "domain": "Arts"}),
        ("/ranking", {}, {"domain": "Arts"}),
        ("/embed", {}, {"domain": "Arts"}),
    ):
        for name, value in changes.items():
            changed, plain = server.get(path, **usual | {name: value}), server.get(path, **usual)
            if changed.status == 200 and _addresses(changed) != _addresses(plain):
                yield f"GET {path}?{name} changes the page"


def _addresses(response):
    """A page's links and values, without the timings that differ between any two answers."""
    return re.findall(r"(?:href|value|domain)=\S+", response.text)


def responses(server):
    for path, query in (
        ("/search", {"q": "the amber", "order": "relevance", "explain": "true"}),
        ("/search", {"q": "ambre"}),
        ("/search", {"q": "the"}),
        ("/search", {"q": "amber", "limit": "many"}),
        ("/search", {"q": "amber", "snapshot": 99}),
        ("/suggest", {"q": "amb"}),
        *((path, {}) for path in ("/top", "/stats", "/healthz", "/readyz", "/nowhere")),
    ):
        response = server.get(path, **query)
        yield from json_keys(f"GET {path} {response.status} $", json.loads(response.text))


def metrics(server):
    """Without the process_ metrics, which the client library offers on Linux alone."""
    for family in text_string_to_metric_families(server.get("/metrics").text):
        if not family.name.startswith("process_"):
            for sample in family.samples:
                yield f"{sample.name}: {family.type}"
                yield from (f"{sample.name}{{{label}}}" for label in sample.labels)
