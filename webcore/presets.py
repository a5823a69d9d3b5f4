"""Presets: named sets of defaults for ordinary config keys.

Settings always hold the resulting values, so no code outside the config asks for the preset.
"""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct, structs

from webcore.settings import Preset, SearchSettings, Settings

Table = TypeVar("Table", bound=Struct)

# What each preset changes, by the name of the field. `classic` is the fields' own defaults.
PRESETS: dict[Preset, dict[str, Any]] = {
    "classic": {},
    "site": {
        "match": "forgiving",
        "page_order": "relevance",
        "show_scores": False,
        "old_snapshots": False,
        "log": True,
        "cors_sites": True,
        "documents": True,
        "deduplicate": True,
        "detect_soft_404": True,
        "follow_pagination": True,
        "sitemaps": True,
        "depth": 10,
    },
}
PRESET_KEYS = frozenset(name for changes in PRESETS.values() for name in changes)


@cache
def preset_defaults(model: type[Struct], preset: Preset | None) -> Mapping[str, Any]:
    """The defaults under `preset` of those fields of `model` that some preset changes."""
    changes = PRESETS[preset or "classic"]
    fields = (field for field in structs.fields(model) if field.name in PRESET_KEYS)
    return {field.name: changes.get(field.name, field.default) for field in fields}


def with_preset(settings: Settings, preset: Preset | None) -> Settings:
    """`settings` with the defaults of `preset` in place of their own. None changes nothing."""
    if preset is None:
        return settings
    old = settings.preset
    search = _switched(settings.search, old, preset, settings.search.explicit)
    return structs.replace(
        settings,
        preset=preset,
        domains=tuple(_switched(domain, old, preset, ()) for domain in settings.domains),
        crawl=_switched(settings.crawl, old, preset, settings.explicit),
        search=structs.replace(search, explicit=tuple(sorted({*search.explicit, "preset"}))),
    )


def without_preset(search: SearchSettings, preset: Preset) -> SearchSettings:
    """`search` as if its preset had not been named, so that it follows the data's."""
    search = _switched(search, preset, "classic", search.explicit)
    return structs.replace(search, explicit=tuple(k for k in search.explicit if k != "preset"))


def following(search: SearchSettings, data_preset: Preset | None) -> SearchSettings:
    """Search settings that name no preset take that of the data."""
    if data_preset is None or "preset" in search.explicit:
        return search
    return _switched(search, None, data_preset, search.explicit)


def _switched(table: Table, old: Preset | None, new: Preset, explicit: Collection[str]) -> Table:
    before, after = preset_defaults(type(table), old), preset_defaults(type(table), new)
    unset = (key for key in after if key not in explicit and getattr(table, key) == before[key])
    return structs.replace(table, **{key: after[key] for key in unset})
