"""The `crowdvote` command: its subcommands, and how errors and warnings reach the user."""

import atexit
import functools
import gc
import os
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import crowdvote
from crowdvote._cli import (
    agreeing,
    auditing,
    certifying,
    choosing,
    comparing,
    estimating,
    inspecting,
    labelling,
    ranking,
    studying,
)
from crowdvote._cli.inputs import as_command
from crowdvote._cli.outputs import GateNotPassed
from crowdvote._cli.signals import stop_as_on_ctrl_c
from crowdvote._cli.terminal import hide_secrets_of, say, showing_progress
from crowdvote._core.errors import CrowdvoteError, CrowdvoteWarning, InputError, quoted, with_flags

_REPEATED = "crowdvote.repeated flags"


def _without_types(parameters: list[Any]) -> None:
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None


# Typer would otherwise show Python's types in `--help`, and drop a repeated flag's values in silence.
class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = [word.partition("=")[0] for word in args]
        for parameter in self.get_params(ctx):
            takes_one = parameter.param_type_name == "option" and not (
                parameter.multiple or getattr(parameter, "is_flag", False)
            )
            if takes_one and sum(word in parameter.opts for word in words) > 1:
                ctx.meta.setdefault(_REPEATED, []).append(parameter.opts[-1])
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> None:
        super().invoke(ctx)  # an error stands alone
        say(*(f"Warning: {flag} takes one value, so only the last was used." for flag in ctx.meta.get(_REPEATED, ())))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _without_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


class _Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _without_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


app = typer.Typer(
    cls=_Group,
    help="Turn several annotators' votes into one label per item, even when the crowd is biased. Start with aggregate.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"crowdvote {crowdvote.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _name_of(command: Callable[..., None]) -> str:
    return command.__name__.removesuffix("_command")  # `next` is one of Python's own names


def _with_plain_messages(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        hide_secrets_of(arguments.values())
        status = 0
        try:
            with warnings.catch_warnings(record=True) as caught, showing_progress():
                warnings.simplefilter("always", CrowdvoteWarning)
                command(**arguments)
        except GateNotPassed:
            status = 1
        except BrokenPipeError:  # the reader, such as `head`, has all that it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return
        except (CrowdvoteError, OSError) as error:
            readings = error.readings if isinstance(error, InputError) else ()
            say(
                f"Error: {with_flags(error)}",
                *(as_command(_name_of(command), arguments, reading) for reading in readings),
            )
            raise typer.Exit(2) from None
        except UnicodeEncodeError as error:  # bytes of an argument or a file's name that Python could not decode
            say(f"Error: {quoted(error.object)} is not {error.encoding.upper()} text. Correct it, or rename it.")
            raise typer.Exit(2) from None
        except MemoryError:
            simpler = "a simpler method, such as mrd, or " if "method" in arguments else ""
            say(f"Error: out of memory. Use {simpler}fewer votes at a time.")
            raise typer.Exit(2) from None
        except KeyboardInterrupt:
            say("Stopped. No file was left half written.")
            raise typer.Exit(130) from None
        say(*dict.fromkeys(f"Warning: {with_flags(warning.message)}" for warning in caught))
        if status:
            raise typer.Exit(status)

    return run


for _command in (
    labelling.aggregate,
    certifying.certify,
    auditing.audit,
    comparing.compare,
    estimating.estimate,
    ranking.rank,
    agreeing.agreement,
    comparing.report,
    choosing.next_command,
    inspecting.inspect,
    labelling.convert,
    studying.plan,
    studying.simulate,
    studying.reproduce,
):
    app.command(_name_of(_command), cls=_Command)(_with_plain_messages(_command))


def main() -> None:
    stop_as_on_ctrl_c()
    # A small job is mostly imports, whose objects the collector would search again and again, and once more at the end.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app(prog_name="crowdvote")
