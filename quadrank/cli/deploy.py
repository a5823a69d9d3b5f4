"""`quadrank deploy compose|swarm|kubernetes`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quadrank.cli.options import DEFAULT_CONSOLE_PORT, Json
from quadrank.cli.output import print_json, print_line, say
from quadrank.deploy.folder import generate, load_deployment
from quadrank.jobs.options import MAX_WORKERS, SiteOptions
from quadrank.jobs.saved_options import check_crawler_values, overridden, parse_every
from quadrank.jobs.workspace import Workspace
from webcore.errors import UsageError
from webcore.plaintext import counted


class Target(StrEnum):
    COMPOSE = "compose"
    SWARM = "swarm"
    KUBERNETES = "kubernetes"


def _option(name: str, metavar: str, purpose: str) -> object:
    return Option(name, metavar=metavar, help=purpose)


def deploy(
    target: Annotated[Target, Argument(metavar="TARGET", help="What will run the cluster.")],
    site_options: SiteOptions,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="The folder.  [default: quadrank-TARGET]"),
    ] = None,
    name: Annotated[
        str | None, _option("--name", "NAME", "Project, stack or namespace.  [default: quadrank]")
    ] = None,
    image: Annotated[
        str | None, _option("--image", "IMAGE", "Built from the Dockerfile.  [default: quadrank]")
    ] = None,
    workers: Annotated[
        int | None,
        Option(min=0, max=MAX_WORKERS, metavar="N", help="By default, or 0, one for each shard."),
    ] = None,
    port: Annotated[
        int | None, Option(min=1, max=65535, metavar="N", help="Of the search.  [default: 8000]")
    ] = None,
    console: Annotated[bool | None, Option(help="Run the console too.  [default: no]")] = None,
    console_port: Annotated[
        int | None, Option(min=1, max=65535, metavar="N", help="Of the console.  [default: 8001]")
    ] = None,
    every: Annotated[
        str | None, _option("--every", "TIME", "Crawl and rank unattended, as in 24h; or off.")
    ] = None,
    nodes: Annotated[
        list[str] | None, _option("--nodes", "HOST,...", "Swarm: the machines for the workers.")
    ] = None,
    volume_size: Annotated[
        str | None, _option("--volume-size", "SIZE", "Kubernetes: for a worker.  [default: 10Gi]")
    ] = None,
    worker_cert: Annotated[
        Path | None, _option("--worker-cert", "FILE", "For TLS: the workers' certificate.")
    ] = None,
    worker_key: Annotated[
        Path | None, _option("--worker-key", "FILE", "That certificate's key.")
    ] = None,
    as_json: Json = False,
) -> None:
    if nodes and target is not Target.SWARM:
        raise UsageError(f"--nodes is for swarm; leave it out for {target}")
    if volume_size and target is not Target.KUBERNETES:
        raise UsageError(f"--volume-size is for kubernetes; leave it out for {target}")
    workspace = Workspace(site_options, say, strict=True)
    settings, source = workspace.settings, Path(workspace.options.config)
    if not settings.domains:
        raise UsageError("there is no site to deploy; give -c quadrank.toml, or root URLs")
    if (worker_cert or worker_key) and not settings.cluster.credentials.tls_ca:
        raise UsageError("--worker-cert needs tls_ca, tls_cert and tls_key in [cluster]; add them")
    check_crawler_values(settings)

    folder = output or Path(f"quadrank-{target}")
    earlier = load_deployment(folder, target.value)
    if console is not None:
        console_port = (console_port or earlier.console_port or DEFAULT_CONSOLE_PORT) * console
    wanted = overridden(
        earlier,
        name=name,
        image=image,
        workers=workers,
        port=port,
        console_port=console_port,
        every=None if every is None else _seconds(every),
        nodes=_machines(nodes) if nodes else None,
        volume_size=volume_size,
        worker_cert=worker_cert and str(worker_cert.absolute()),
        worker_key=worker_key and str(worker_key.absolute()),
    )
    written = generate(folder, earlier, wanted, settings, source if source.is_file() else None)

    for warning in written.warnings:
        say(warning)
    if as_json:
        print_json(written)
        return
    domains = counted(len(settings.domains), "domain")
    print_line(f"Wrote {written.file}: {counted(len(written.workers), 'worker')} for {domains}")
    print_line(f"It needs the image {wanted.image}, built from Quadrank's Dockerfile. To start it:")
    print_line()
    for step in written.steps:
        print_line(f"    {step}")


def _machines(nodes: list[str]) -> tuple[str, ...]:
    if not (names := " ".join(nodes).replace(",", " ").split()):
        raise UsageError("--nodes is empty; name the machines, as in --nodes node1,node2")
    return tuple(dict.fromkeys(names))


def _seconds(every: str) -> int:
    return 0 if every.strip() in ("off", "0") else round(parse_every(every))
