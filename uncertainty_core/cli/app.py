"""``doubtmap app``, which is also what plain ``doubtmap`` runs."""

import runpy
import socket
import sys
from contextlib import suppress
from typing import Annotated

from typer import Option

from uncertainty_core.cli import options
from uncertainty_core.cli.console import progress_display
from uncertainty_core.errors import InputError, reason
from uncertainty_core.locations import app_root
from uncertainty_core.server.access import ACCESS


def app(
    port: Annotated[
        int | None, Option(min=1, max=65535, help="[default: 8501, or the next free one]")
    ] = None,
    host: Annotated[
        str, Option(help="The address to listen on. Beyond loopback, a token is needed.")
    ] = "127.0.0.1",
    data: Annotated[
        list[str] | None, Option(help="A data set, or a folder of them, to browse. Repeatable.")
    ] = None,
    models: options.ModelFolders = None,
    model_factory: options.ModelFactory = None,
    token: Annotated[
        str | None,
        Option(envvar="DOUBTMAP_TOKEN", help="Require this token. [default: a new one, if needed]"),
    ] = None,
    classroom: Annotated[
        bool,
        Option(
            "--classroom", help="Print a link for students; no reviews, downloads or evaluations."
        ),
    ] = False,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Do not open a browser.")] = False,
) -> None:
    """Open Doubtmap in the browser."""
    _check_address(host, port or 0)
    ACCESS.token, ACCESS.classroom = token or "", classroom or ACCESS.classroom
    if cluster or device != "auto":
        _compute_on(device, cluster)
    if data or models or model_factory:
        from uncertainty_core.server.jobs import SERVER

        with progress_display(announce=False) as progress:
            factory = options.import_factory(model_factory)
            SERVER.catalogue.offer(options.offered(models), data or [], factory, progress)

    config: dict[str, object] = {"server.address": host}
    config |= {"server.port": port} if port else {}
    config |= {"server.headless": True} if no_browser else {}
    # As under `python app.py`: Streamlit finds its settings, and the app its pages, beside it.
    script = str(app_root() / "app.py")
    sys.argv, sys.path[:0] = [script], [str(app_root())]
    with suppress(KeyboardInterrupt):  # Ctrl-C is how the app is meant to end
        runpy.run_path(script)["app"].run(config=config)  # a model factory may be in an app.py too


def _compute_on(device: str, cluster: str | None) -> None:
    from uncertainty_core.devices import choose_device
    from uncertainty_core.server.cluster.connect import connect
    from uncertainty_core.server.jobs import SERVER

    SERVER.catalogue.device = str(choose_device("cpu" if cluster else device))
    if cluster:
        replicas = connect(cluster)
        from uncertainty_core.server.cluster.runner import RayRunner

        SERVER.runner = RayRunner(replicas)


def _check_address(host: str, port: int) -> None:
    try:
        socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError as error:
        cause = reason(error).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port or 8501}: {cause}. "
            "Choose another --port or --host."
        ) from error
