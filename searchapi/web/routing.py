"""What every route shares: how query parameters reach FastAPI, and how a failure is answered."""

from collections.abc import Callable, Coroutine, Sequence
from datetime import date
from functools import cached_property
from typing import Annotated, Any, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl

import msgspec
from fastapi import Depends, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import Field, ValidationError, WrapValidator, create_model
from starlette.datastructures import QueryParams

from searchapi.schema import allowed_values
from searchapi.web.errors import HTTPError

MAX_PARAMETERS = 500
_MAX_HANDLERS = 64  # for each route; further combinations of parameters share the general one
_OPTIONS = ("description", "examples", "ge", "le", "min_length", "max_length", "pattern")

_Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class _Request(Request):
    @cached_property
    def query_params(self) -> QueryParams:
        """Leaves out blank values, which forms send for an empty field and FastAPI would reject."""
        text = self.scope["query_string"].decode(errors="replace")
        try:
            pairs = parse_qsl(text, max_num_fields=MAX_PARAMETERS)
        except ValueError:
            detail = f"there are over {MAX_PARAMETERS} parameters; send fewer"
            raise HTTPError(400, detail) from None
        return QueryParams([(name, value) for name, value in pairs if not value.isspace()])


class Route(APIRoute):
    """Answers any exception itself. FastAPI's own 500 would bypass CORS, headers and metrics.

    FastAPI inspects every declared parameter for every request, which would be a third of a
    search's cost. So it is given a handler that declares only those that the request has.
    """

    def get_route_handler(self) -> _Handler:
        general = super().get_route_handler()
        struct = get_type_hints(self.endpoint).get("params")
        declared = frozenset(struct.__struct_encode_fields__ if struct else ())
        handlers: dict[frozenset[str], _Handler] = {}

        def handler_for(request: Request) -> _Handler:
            if not struct:
                return general
            names = declared.intersection(request.query_params)
            if names not in handlers and len(handlers) < _MAX_HANDLERS:
                handlers[names] = self._handler_of(struct, names)
            return handlers.get(names, general)

        async def handle(request: Request) -> Response:
            try:
                own = _Request(request.scope, request.receive)
                return await handler_for(own)(own)
            except Exception as error:
                return self.error_response(request, error)

        return handle

    def error_response(self, request: Request, error: Exception) -> Response:
        return HTTPError.of(error).response()

    def _handler_of(self, struct: type[msgspec.Struct], names: frozenset[str]) -> _Handler:
        fields = [f for f in msgspec.structs.fields(struct) if f.required or f.encode_name in names]
        model, to_struct = _model_of(struct, fields)

        async def endpoint(request: Request, valid: Annotated[model, Query()]) -> Any:  # type: ignore[valid-type]
            return await self.endpoint(request, to_struct(request, valid))

        return APIRoute(self.path, endpoint, response_model=None).get_route_handler()


def from_query(struct: type[msgspec.Struct]) -> Any:
    """A dependency that has FastAPI validate and document the struct's fields as parameters.

    The endpoint's arguments must be `request` and `params`.
    """
    model, to_struct = _model_of(struct, msgspec.structs.fields(struct))

    async def parameters(request: Request, valid: Annotated[model, Query()]) -> object:  # type: ignore[valid-type]
        return to_struct(request, valid)

    return Depends(parameters)


def _model_of(
    struct: type[msgspec.Struct], fields: Sequence[msgspec.structs.FieldInfo]
) -> tuple[Any, Callable[[Request, Any], object]]:
    """A pydantic model of these fields, and the function that turns it into the struct."""
    scalars = [f.encode_name for f in fields if not isinstance(f.default, tuple)]

    def to_struct(request: Request, valid: Any) -> object:
        for name in scalars:  # FastAPI would silently take the last value
            if (count := len(request.query_params.getlist(name))) > 1:
                raise HTTPError(400, f"{name} is given {count} times; give it once")
        return struct(**vars(valid))

    return create_model(struct.__name__, **{f.name: _model_field(f) for f in fields}), to_struct


def _model_field(field: msgspec.structs.FieldInfo) -> Any:
    """The same field for pydantic, whose error then says which values are allowed."""
    kind, *metas = get_args(field.type) if get_origin(field.type) is Annotated else [field.type]
    if field.default is None:
        kind = get_args(kind)[0]  # a URL cannot say None, only leave the parameter out
    options = {k: v for meta in metas for k in _OPTIONS if (v := getattr(meta, k)) is not None}
    extra = {k: v for meta in metas for k, v in (meta.extra_json_schema or {}).items()}

    def validate(value: object, handler: Callable[[object], object]) -> object:
        try:
            # Unlike pydantic, the API takes 1e3, and refuses `yes` and seconds for a date.
            if kind in (int, bool, date):
                value = msgspec.convert(value, kind, strict=kind is date)
            return handler(value)
        except (msgspec.ValidationError, ValidationError):
            raise ValueError(f"must be {allowed_values(field.type)}") from None

    info = Field(alias=field.encode_name, json_schema_extra=extra, **options)
    return Annotated[kind, info, WrapValidator(validate)], ... if field.required else field.default
