"""What every route shares: how query parameters reach FastAPI, and how a failure is answered."""

from collections.abc import Callable, Coroutine
from datetime import date
from functools import cached_property
from typing import Annotated, Any, get_args, get_origin
from urllib.parse import parse_qsl

import msgspec
from fastapi import Depends, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import Field, ValidationError, WrapValidator, create_model
from starlette.datastructures import QueryParams

from searchapi.schema import allowed_values
from searchapi.web.errors import HTTPError

MAX_PARAMETERS = 500
_OPTIONS = ("description", "examples", "ge", "le", "min_length", "max_length", "pattern")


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
    """Answers any exception itself. FastAPI's own 500 would bypass CORS, headers and metrics."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await handler(_Request(request.scope, request.receive))
            except Exception as error:
                return self.error_response(request, error)

        return handle

    def error_response(self, request: Request, error: Exception) -> Response:
        return HTTPError.of(error).response()


def from_query(struct: type[msgspec.Struct]) -> Any:
    """A dependency that has FastAPI validate and document the struct's fields as parameters."""
    fields = msgspec.structs.fields(struct)
    model = create_model(struct.__name__, **{each.name: _model_field(each) for each in fields})
    scalars = [f.encode_name for f in fields if not isinstance(f.default, tuple)]

    async def parameters(request: Request, valid: Annotated[model, Query()]) -> object:  # type: ignore[valid-type]
        for name in scalars:  # FastAPI would silently take the last value
            if (count := len(request.query_params.getlist(name))) > 1:
                raise HTTPError(400, f"{name} is given {count} times; give it once")
        return struct(**vars(valid))

    return Depends(parameters)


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
