"""Make a command's flags from the declarations of its function, and spell options in messages as those flags."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import click
from click.core import ParameterSource

import marl_stats
from marl_stats.options import Option, flags_of, options_of

_DECLARED = {
    name: option
    for function in marl_stats.__all__
    for name, option in options_of(getattr(marl_stats, function)).items()
    if not option.positional
}
_MENTION = re.compile(rf"`({'|'.join(_DECLARED)})(?:=([^`]+))?`")


def as_flags(message: str) -> str:
    """A message with its options as they are typed on a command line.

    >>> as_flags("Try `exclude_run`, `rules='mpe2'`, `check_rules=False` or `env_args={'N': 4}`.")
    'Try --exclude-run, --rules mpe2, --no-check-rules or --env-arg N=4.'
    """

    def respelt(mention: re.Match[str]) -> str:
        name, value = mention.groups()
        flag, _, negation = flags_of(name, _DECLARED[name])[0].partition("/")
        if value in (None, "True", "False"):
            return negation if value == "False" else flag
        return f"{flag} " + value.strip("{}").replace("'", "").replace(": ", "=")

    return _MENTION.sub(respelt, message)


def command_of(function: Callable[..., Any], name: str | None = None, **usual: str) -> Callable[..., click.Command]:
    """Make a command with the function's options. It is called with those that were typed.

    `usual` gives, in words, the defaults in which the command differs from the function.
    """
    signature, options = inspect.signature(function), dict(options_of(function))
    # Commands always show their progress.
    always = {"progress": True} if options.pop("progress", None) else {}

    def decorate(run: Callable[..., None]) -> click.Command:
        @functools.wraps(run)
        def with_typed(**values: Any) -> None:
            source = click.get_current_context().get_parameter_source
            untyped = [key for key in options if source(key) == ParameterSource.DEFAULT]
            run(**{key: value for key, value in values.items() if key not in untyped}, **always)

        parameters = [_parameter(signature.parameters[key], option, usual.get(key)) for key, option in options.items()]
        return click.command(name, params=parameters)(with_typed)

    return decorate


def _parameter(parameter: inspect.Parameter, option: Option, usual: str | None) -> click.Parameter:
    values, default = option.values, parameter.default
    required = default is parameter.empty and not values.repeatable
    settings: dict[str, Any] = {"metavar": option.metavar, "required": required, "type": values.parse}
    if values.choices:
        settings["type"] = click.Choice(values.choices, case_sensitive=False)
    if values.keyed:
        settings |= {"type": str, "callback": functools.partial(_pairs, values.parse)}
    if option.positional:
        return click.Argument([parameter.name], nargs=-1 if values.repeatable else 1, **settings)
    if values.parse is bool:
        settings["is_flag"], default = True, "on" if default else None
    text = f"{option.help} Repeatable." if values.repeatable else option.help
    if (shown := usual or option.usual or default) not in (None, parameter.empty):
        text += f"  [default: {shown}]"
    flags = flags_of(parameter.name, option)
    return click.Option([*flags, parameter.name], multiple=values.repeatable, help=as_flags(text), **settings)


def _pairs(
    parse: Callable[[str], Any], _: click.Context, flag: click.Parameter, texts: Sequence[str]
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for text in texts:
        misshapen = click.BadParameter(f"{text!r} is not of the form {flag.metavar}.")
        key, _equals, value = text.partition("=")
        if not key.strip() or not value:
            raise misshapen
        try:
            parsed = parse(value)
        except ValueError:
            raise misshapen from None
        if found.setdefault(key.strip(), parsed) != parsed:
            raise click.BadParameter(f"{key} is given twice.")
    return found
