"""What Typer would do otherwise: show Python's types in `--help`, and drop a repeated flag's values in silence."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

from crowdvote._cli.terminal import say

_REPEATED = "crowdvote.repeated flags"


def _without_types(parameters: list[Any]) -> None:
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None


class Command(TyperCommand):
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


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _without_types(self.get_params(ctx))
        super().format_help(ctx, formatter)
