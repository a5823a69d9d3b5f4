"""`quadrank deploy`, and a cluster that is started from what it writes."""

import base64
import os
import stat
import subprocess
import sys

import pytest
import trustme
import yaml

from tests.support.webserver import Site, closed_port
from tests.support.workers import running_workers

CONFIG = """
sites = ["a.example", "b.example"]
[[domain]]
name = '$(odd): "name" {{ x }}'
root = "c.example"
shards = 2
username = "crawler"
password = "typed-password"
[[domain]]
root = "d.example"
username = "crawler"
password_env = "NO"
"""
TLS = '[cluster]\ntls_ca = "ca.pem"\ntls_cert = "client.pem"\ntls_key = "client.pem"\n'
WORKER_TLS = ("--worker-cert", "worker.pem", "--worker-key", "worker.pem")


@pytest.fixture
def configured(quadrank):
    quadrank.configure(CONFIG)
    quadrank.environment["NO"] = "exported-password"
    return quadrank


def documents(path):
    return list(yaml.safe_load_all(path.read_text()))


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def issue_certificates(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name, host in (("client", "coordinator"), ("worker", "127.0.0.1")):
        issued = authority.issue_cert(host).private_key_and_cert_chain_pem
        issued.write_to_path(folder / f"{name}.pem")


@pytest.mark.parametrize("target", ["compose", "swarm", "kubernetes"])
def test_passwords_stay_private_and_a_second_time_changes_nothing(configured, target):
    previous = os.umask(0o077)
    try:
        written = configured.json("deploy", target, "-o", "out", "--every", "24h", "--port", 81)
    finally:
        os.umask(previous)
    out = configured.folder / "out"
    files = contents(out)
    assert len(written["workers"]) == 5
    assert b"--every 86400" in (configured.folder / written["file"]).read_bytes()
    assert stat.S_IMODE((out / "private").stat().st_mode) == 0o700
    for path, content in files.items():
        assert b"exported-password" not in content
        assert b"typed-password" not in content or path.parts[0] == "private"
    for path in out.glob("private/config/**/*"):  # a container reads them as another user
        assert path.stat().st_mode & stat.S_IROTH and path.parent.stat().st_mode & stat.S_IXOTH

    configured("deploy", target, "-o", "out")
    assert contents(out) == files


def test_a_swarm_grows_without_touching_its_workers(configured):
    out = configured.folder / "quadrank-swarm"
    assert configured.json("deploy", "swarm", "--nodes", "x,y\nz")["warnings"] == []
    [before] = documents(out / "stack.yml")
    configured.configure(CONFIG.replace('"a.example"', '"first.example", "a.example"'))
    assert configured.json("deploy", "swarm")["warnings"] == []
    [after] = documents(out / "stack.yml")

    workers = {name: each for name, each in after["services"].items() if "worker" in name}
    machines = [each["deploy"]["placement"]["constraints"] for each in workers.values()]
    assert machines == [[f"node.hostname == {node}"] for node in "xyzxyz"]
    assert all(before["services"][name] == workers[name] for name in list(workers)[:5])
    assert after["secrets"]["secret"] == before["secrets"]["secret"]
    assert after["secrets"]["quadrank-toml"] != before["secrets"]["quadrank-toml"]
    assert all((out / secret["file"]).is_file() for secret in after["secrets"].values())
    assert "NO" not in after["services"]["search"]["environment"]
    environment = after["services"]["coordinator"]["environment"]
    assert environment["QUADRANK_CLUSTER_WORKERS"].split() == [f"{w}:7070" for w in workers]
    assert environment["NO"].startswith("${NO:?")


def test_each_deployment_has_a_secret_of_its_own(quadrank):
    for folder in "ab":
        assert "Without --nodes" in quadrank("deploy", "swarm", "a.example", "-o", folder).stderr
    assert len({(quadrank.folder / each / "private/secret").read_text() for each in "ab"}) == 2


def test_every_file_that_a_pod_names_is_mounted(configured):
    issue_certificates(configured.folder)
    configured.configure(CONFIG + TLS)
    configured("deploy", "kubernetes", "-o", "out", *WORKER_TLS)
    out = configured.folder / "out"
    secrets = {s["metadata"]["name"]: s["data"] for s in documents(out / "private/secrets.yml")}
    objects = documents(out / "quadrank.yml")
    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] != "Service"]

    assert len(pods) == 3
    for pod in pods:
        volumes = {each["name"]: secrets[each["secret"]["secretName"]] for each in pod["volumes"]}
        [container] = pod["containers"]
        mounted = {
            f"{mount['mountPath']}/{name}"
            for mount in container["volumeMounts"]
            for name in volumes.get(mount["name"], ())
        }
        named = {each["value"] for each in container["env"] if each.get("value", " ")[0] == "/"}
        assert len(named) > 1 and named <= mounted
    key = base64.b64decode(secrets["quadrank-tls"]["key.pem"])
    assert key == (configured.folder / "worker.pem").read_bytes()


def test_the_written_config_and_environment_run_a_cluster_with_tls(quadrank):
    """The containers' paths and host names are replaced with this machine's."""
    issue_certificates(quadrank.folder)
    with Site({"/": "<a href=/a>a</a>", "/a": "aardvark"}) as site:
        quadrank.configure(f'sites = "{site.url("/")}"\n{TLS}')
        said = quadrank("deploy", "swarm", "-o", "out", *WORKER_TLS).stderr
        assert "is that container" in said
        for path in (*quadrank.folder.glob("*.pem"), quadrank.folder / "quadrank.toml"):
            path.unlink()
        [stack] = documents(quadrank.folder / "out/stack.yml")

        def environment(name):
            service = stack["services"][name]
            files = {s["target"]: stack["secrets"][s["source"]]["file"] for s in service["secrets"]}
            values = service["environment"].items()
            return {k: str(quadrank.folder / "out" / files[v]) for k, v in values if v[0] == "/"}

        plain, address = quadrank.environment, f"127.0.0.1:{closed_port()}"
        quadrank.environment = plain | environment("worker-1")
        with running_workers(quadrank, addresses=[address]):
            health = [sys.executable, "-m", "quadrank.deploy.health", address]
            assert subprocess.run(health, env=quadrank.environment).returncode == 0
            quadrank.environment = plain | {"QUADRANK_CLUSTER_WORKERS": address}
            assert address in quadrank("snapshots", status=1).stderr  # it has no certificate

            quadrank.environment = plain | environment("coordinator")
            quadrank.environment["QUADRANK_CLUSTER_WORKERS"] = address
            [domain] = quadrank.json("run")["domains"]
            assert (domain["worker"], domain["pages"]) == (address, 2)
            quadrank.environment["QUADRANK_CLUSTER_WORKERS"] = f"{address}, portless"
            assert "QUADRANK_CLUSTER_WORKERS must be" in quadrank("status", status=2).stderr


@pytest.mark.parametrize(
    ("config", "arguments", "cause"),
    [
        ("", ["compose"], "there is no site"),
        (CONFIG, ["compose", "--name", "Upper Case"], "--name must be"),
        (CONFIG, ["swarm", "--image", 'a"b'], "--image must be"),
        (CONFIG, ["compose", "--nodes", "a"], "--nodes is for swarm"),
        (CONFIG, ["swarm", "--nodes", ""], "--nodes is empty"),
        (CONFIG, ["compose", "--every", "often"], "--every must be"),
        (CONFIG + TLS, ["compose"], "give --worker-cert"),
        (CONFIG + '[search]\nlogo = "big.png"', ["swarm"], "under 500 KiB"),
        (CONFIG + '[search]\nlogo = "big.png"', ["kubernetes"], "shrink logo.png"),
    ],
    ids=range(9),
)
def test_a_refusal_is_one_line_and_writes_nothing(configured, config, arguments, cause):
    issue_certificates(configured.folder)
    (configured.folder / "big.png").write_bytes(bytes(2**20))
    configured.configure(config)
    [line] = configured("deploy", *arguments, "-o", "out", status=2).stderr.splitlines()
    assert cause in line
    assert not (configured.folder / "out").exists()


def test_a_strangers_file_is_not_replaced(configured):
    mine = configured.folder / "docker-compose.yml"
    mine.write_text("mine")
    assert "exists" in configured("deploy", "compose", "-o", ".", status=2).stderr
    assert mine.read_text() == "mine"


def test_the_steps_for_swarm_wait_until_the_cluster_answers(configured, tmp_path):
    steps = configured.json("deploy", "swarm", "-o", "out")["steps"]
    stand_ins = f"""
        sleep() {{ :; }}
        docker() {{
            echo "$*" >>{tmp_path}/calls
            case "$*" in *status)
                echo worker-1:50051 up
                [ "$(grep -c status {tmp_path}/calls)" = 3 ] || echo worker-2:50051 down
            esac
        }}"""
    subprocess.run(["sh", "-ec", "\n".join([stand_ins, *steps])], cwd=configured.folder, check=True)
    calls = (tmp_path / "calls").read_text().splitlines()
    commands = [call.split()[-1] for call in calls if call.startswith("exec")]
    assert commands == ["status", "status", "status", "run"]


def test_replicas_are_kept_on_different_machines(quadrank):
    def refusal(*arguments):
        return quadrank("deploy", *arguments, status=2).stderr

    quadrank.configure('sites = ["a.example"]\n[cluster]\nreplicas = 2\n')
    assert "name them with --nodes" in refusal("swarm")
    assert "name them with --nodes" in refusal("swarm", "--nodes", "a")
    assert "--workers is 1" in refusal("kubernetes", "--workers", 1)
    [warning] = quadrank.json("deploy", "swarm", "--nodes", "a,b", "-o", "two")["warnings"]
    assert "runs wait for a majority" in warning

    written = quadrank.json("deploy", "swarm", "--nodes", "a,b,c", "--every", "1h")
    assert (len(written["workers"]), written["warnings"]) == (3, [])
    [stack] = documents(quadrank.folder / written["file"])
    assert stack["services"]["worker-3"]["environment"]["QUADRANK_ZONE"] == "{{.Node.Hostname}}"
    assert stack["services"]["coordinator"]["entrypoint"][:2] == ["quadrank", "run"]
    config = quadrank.folder / "quadrank-swarm/private/config/quadrank.toml"
    assert "replicas = 2" in config.read_text()

    objects = documents(quadrank.folder / quadrank.json("deploy", "kubernetes")["file"])
    specs = {each["kind"]: each["spec"] for each in objects}
    pod = specs["StatefulSet"]["template"]["spec"]
    assert pod["topologySpreadConstraints"][0]["minDomains"] == 2
    assert pod["containers"][0]["env"][0]["name"] == "QUADRANK_ZONE"
    assert specs["PodDisruptionBudget"]["maxUnavailable"] == 1
