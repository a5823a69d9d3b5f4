"""Imports a command only when it is called, and turns a job's options into the command's flags."""

import gc
import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from inspect import Parameter
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from quadrank.jobs.options import About, FilePath

# A Python caller may pass more types than Typer can parse.
_PARSED_AS: dict[object, object] = {
    FilePath: Path,
    FilePath | None: Path | None,
    Sequence[str]: list[str] | None,
}
_LISTED_LAST = ("as_json", "config", "data")


class LazyCommand(TyperCommand):
    """Stands for a function of this package, as "module:name", which returns the exit status.

    The function's docstring, if it has one, follows `summary` in the command's help.
    """

    def __init__(self, name: str, target: str, summary: str) -> None:
        super().__init__(name, help=summary)
        self._target = target

    def load(self) -> Any:
        function = resolve_name(f"{__package__}.{self._target}")
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        text = f"{self.help}\n\n{inspect.getdoc(function) or ''}".strip()
        app.command(self.name, help=text)(_flattened(function))
        return typer.main.get_command(app)

    def make_context(self, info_name: Any, args: list[str], parent: Any = None, **more: Any) -> Any:
        gc.disable()  # what is imported stays, so no collection need walk it, now or at the exit
        try:
            return self.load().make_context(info_name, args, parent, **more)
        finally:
            gc.freeze()
            gc.enable()


def _flattened(function: Callable[..., int | None]) -> Callable[..., int | None]:
    """`function`, taking the fields of each dataclass parameter in place of that parameter."""
    own = inspect.signature(function).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}

    def call(**values: Any) -> int | None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        return function(**values)

    flat = [
        _for_typer(each)
        for p in own
        for each in (
            inspect.signature(p.annotation).parameters.values() if p.name in groups else [p]
        )
    ]
    flat.sort(key=lambda p: _LISTED_LAST.index(p.name) if p.name in _LISTED_LAST else -1)
    vars(call)["__signature__"] = inspect.Signature(flat)
    call.__annotations__ = {p.name: p.annotation for p in flat}
    return call


def _for_typer(parameter: Parameter) -> Parameter:
    kind, about = get_args(parameter.annotation)
    if isinstance(about, About):
        shared: Any = {k: getattr(about, k) for k in ("metavar", "help", "min", "max", "envvar")}
        flags = filter(None, (f"--{parameter.name.replace('_', '-')}", about.short))
        about = typer.Argument(**shared) if about.positional else typer.Option(*flags, **shared)
    annotation = Annotated[_PARSED_AS.get(kind, kind), about]  # type: ignore[valid-type]
    default = None if parameter.default == () else parameter.default
    return parameter.replace(kind=Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
