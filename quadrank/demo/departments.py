"""The departments of the sample campus, and what each studies."""

import tomllib
from importlib.resources import files

import msgspec
from msgspec import Struct


class Topic(Struct, frozen=True, array_like=True):
    name: str
    theme: str  # topics with one theme link to each other, across departments
    question: str  # completes "asks ..."


class Department(Struct, frozen=True):
    name: str
    code: str  # of its courses
    colour: str
    building: str
    host: int  # its port, counted from the campus's first
    facilities: tuple[str, ...]
    topics: tuple[Topic, ...]
    folder: str = "/"
    sitemap: bool = False


DEPARTMENTS = msgspec.convert(
    tomllib.loads(files(__package__).joinpath("departments.toml").read_text("utf-8"))["department"],
    tuple[Department, ...],
)
HOST_COUNT = len({department.host for department in DEPARTMENTS})
