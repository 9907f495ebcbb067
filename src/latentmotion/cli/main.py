"""The `latentmotion` command."""

from __future__ import annotations

import os
import warnings
from importlib import import_module
from typing import Any

import click
from platformdirs import user_cache_path

from latentmotion import __version__
from latentmotion.errors import InputError

COMMANDS = (
    *("demo", "info", "fit", "evaluate", "encode", "recognize", "forecast"),
    *("fill", "convert", "report", "live", "replay"),
)


class Mistake(click.ClickException):
    """One line on standard error, and exit status 2."""

    exit_code = 2


class _Commands(click.Group):
    """Imports a command's module when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"latentmotion.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
            try:
                return super().invoke(ctx)
            except click.UsageError as error:
                raise Mistake(error.format_message()) from error
            except BrokenPipeError:
                raise  # click ends quietly when the reader of a pipe has gone.
            except (InputError, OSError) as error:
                raise Mistake(" ".join(str(error).splitlines())) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="latentmotion")
def latentmotion() -> None:
    """Learn a latent space from motion recordings, name an action early, and predict the rest.

    Start with `latentmotion demo`.
    """


def main() -> None:
    # JAX reads these when it is imported. The cache lets later runs skip compilation.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(user_cache_path("latentmotion") / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # JAX would take most of a GPU's memory, which these models do not need and parallel folds do.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    latentmotion()
