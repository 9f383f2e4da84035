"""Conversion of declared options to Typer parameters."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from ..settings.options import Option

_METAVARS = {"duration": "GAP", "count": "N", "amount": "N"}


def add_option_flags[Command: Callable[..., None]](
    help_panel: str, options: Iterable[Option]
) -> Callable[[Command], Command]:
    """Build a decorator that adds a flag per option. Raw values go to the command's `**kwargs`."""

    def add_parameters(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [
            parameter
            for parameter in signature.parameters.values()
            if parameter.kind != parameter.VAR_KEYWORD
        ]
        flags = [_build_parameter(help_panel, option) for option in options]
        command.__signature__ = signature.replace(parameters=parameters + flags)  # type: ignore[attr-defined]
        command.__annotations__ |= {flag.name: flag.annotation for flag in flags}
        return command

    return add_parameters


def _build_parameter(help_panel: str, option: Option) -> inspect.Parameter:
    value_type: Any = {"switch": bool, "list": list[str] | None}.get(option.value_type, str | None)
    default_help = f" Default: {option.default}." if isinstance(option.default, str) else ""
    default_metavar = _METAVARS.get(option.value_type, option.value_type.upper())
    metavar = option.metavar or "|".join(option.choices) or default_metavar
    flag = typer.Option(
        option.flag,
        help=option.help + default_help,
        metavar=None if value_type is bool else metavar,
        rich_help_panel=help_panel,
        show_default=False,
    )
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if value_type is bool else None,
        annotation=Annotated[value_type, flag],
    )
