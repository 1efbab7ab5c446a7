"""Commands that keep running."""

from pathlib import Path
from typing import Annotated

import typer

from fewframes.errors import InputError
from fewframes_studio.cli.options import Classes, class_names
from fewframes_studio.logs import start_logging
from fewframes_studio.settings import ServerSettings

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs FEWFRAMES_SECRET.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 9090,
) -> None:
    """Run the ML backend. Without REDIS_URL it runs its own worker."""
    from fewframes_studio.server import serving

    start_logging()
    serving.serve(ServerSettings.load(), host, port)


@app.command()
def worker(
    check: Annotated[bool, typer.Option("--check", help="Only test that a worker on this host takes jobs.")] = False,
) -> None:
    """Run rounds from the queue at REDIS_URL."""
    from fewframes_studio.jobs.worker import check_worker, work

    settings = ServerSettings.load()
    if not settings.redis_url.get_secret_value():
        raise InputError("set REDIS_URL; without it, `fewframes serve` runs its own worker")
    start_logging()
    (check_worker if check else work)(settings)


@app.command()
def demo(
    videos: Annotated[list[Path] | None, typer.Argument(help="MP4 or WebM files. Default: a sample clip.")] = None,
    classes: Classes = "",
    folder: Annotated[Path, typer.Option(help="Keeps the demo's projects between runs.")] = Path(".demo"),
    label_studio_env: Annotated[Path, typer.Option(help="Label Studio is installed here.")] = Path(
        ".venv-label-studio"
    ),
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="The server's port. Default: the first free one from 9090.")
    ] = None,
    label_studio_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Label Studio's port. Default: the first free one from 8080.")
    ] = None,
) -> None:
    """Start Label Studio and fewframes with a project that is ready to label."""
    from fewframes_studio.demo.run import run_demo

    if videos and not classes:
        raise InputError("say what to box in your videos, for example --classes person,car")
    run_demo(videos or [], class_names(classes), folder.resolve(), label_studio_env.resolve(), port, label_studio_port)
