"""The searcher's part of search by meaning: it embeds a query, and sets the model's weight."""

import asyncio
import dataclasses
import logging
import math
import re
import time
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from searchapi.forgiving import Plan
from searchapi.scatter_gather import ScatterGather
from searchapi.snapshot import ServedShard, ServedSnapshot
from webcore.arrays import Array
from webcore.embedding import Encoder, ModelFiles, cosines, norms_of, quantised, require_extra
from webcore.errors import ModelError
from webcore.messages.search import QueryPhase, QueryResult
from webcore.query import typos
from webcore.query.tree import Meaning, Query, idf

THRESHOLD = 0.3  # the similarity from which a page matches without any of the words
WEIGHT = 2.0  # of a similarity of 1, beside the Euclidean norm of the words' weights
IDENTIFIER_SHARE = 0.1  # of that weight, for a name such as `os.path` or `CS-455`
FEEDBACK_WORDS = 4  # a shorter query usually seeks one page, and gains nothing
FEEDBACK_PAGES, FEEDBACK_SHARE = 3, 0.75

_IDENTIFIER = re.compile(r"\S*(?:\d|_|[^\W\d]{2}[.:/]+\w|[a-z][A-Z])\S*")
_CACHED_QUERIES = 4096
_LOAD_SECONDS = 10.0  # for which queries wait for the model, before they go on by words
_RETRY_SECONDS = 60.0  # before a model that did not load is tried again
_ADVICE = "unless a run is under way, make them with: quadrank rank"

# Some models give any two texts a high cosine. These queries and passages measure how high.
_UNRELATED = (
    ("bicycle repair", "Simmer the onions in butter until they are soft, and add the stock."),
    ("when is the next train", "Glaciers carved these valleys during the last ice age."),
    ("tax return", "The striker scored twice in the second half, and her team won the cup."),
    ("symptoms of measles", "The compiler reports an error if a variable is declared twice."),
)

log = logging.getLogger(__name__)


class _LoadedModel:
    def __init__(self, name: str) -> None:
        encoder = Encoder(ModelFiles(name))
        self.identity = encoder.files.identity
        self.embed = lru_cache(_CACHED_QUERIES)(encoder.query)
        passages = np.stack([encoder.passage(passage) for _, passage in _UNRELATED])
        each = [cosines(passages, norms_of(passages), self.embed(q)) for q, _ in _UNRELATED]
        self.baseline = min(float(np.mean(each)), 0.9)


class QueryModel:
    """The model that the config names. It is loaded and run in threads."""

    def __init__(self) -> None:
        self.problem = ""  # why the latest query that could have used it did not
        self._name = ""
        self._loading: asyncio.Future[_LoadedModel | ModelError] | None = None
        self._began = self._patience = 0.0

    def load(self, name: str) -> "asyncio.Future[_LoadedModel | ModelError]":
        """Starts loading, unless that is done or under way."""
        loading = self._loading
        has_failed = loading and loading.done() and isinstance(loading.result(), ModelError)
        is_due = has_failed and time.monotonic() - self._began > _RETRY_SECONDS
        if loading is None or name != self._name or is_due:
            # Nobody waits for a second try.
            self._patience = _LOAD_SECONDS * (name != self._name)
            self._name, self._began = name, time.monotonic()
            self._loading = loading = asyncio.ensure_future(asyncio.to_thread(_load, name))
        return loading

    async def embed(self, scatter: ScatterGather, text: str) -> tuple[Array, float] | None:
        """The text's vector and the model's baseline, or None if search must go by words."""
        try:
            with scatter.paused():
                model = await self._model_for(scatter.settings.semantic, scatter.served)
            if model is None:
                return None
            vector = await asyncio.to_thread(model.embed, text)
        except ModelError as error:
            if self.problem != (problem := f"Searching by words alone: {error}"):
                log.warning("%s", problem)
            self.problem = problem
            return None
        self.problem = ""
        return vector, model.baseline

    async def _model_for(self, name: str, served: ServedSnapshot) -> _LoadedModel | None:
        shards = [shard for shard in served.shards if shard.is_available]
        if lacking := [shard.vectors for shard in shards if not shard.vectors.model]:
            require_extra()
            raise ModelError(
                max(each.problem for each in lacking)
                or f"snapshot {served.number} has no vectors yet; {_ADVICE}"
            )
        loading = self.load(name)
        if not loading.done() and (left := self._began + self._patience - time.monotonic()) > 0:
            await asyncio.wait([loading], timeout=left)
        if not loading.done():
            return None
        if isinstance(model := loading.result(), ModelError):
            raise model.with_traceback(None)
        if any(shard.vectors.model != model.identity for shard in shards):
            raise ModelError(f"snapshot {served.number} has another model's vectors; {_ADVICE}")
        return model


def _load(name: str) -> _LoadedModel | ModelError:
    try:
        return _LoadedModel(name)
    except ModelError as error:
        return error


async def with_meaning(scatter: ScatterGather, model: QueryModel, plan: Plan) -> Plan:
    """The plan with the query's vector, unless the query is nonsense or the model is not ready."""
    served, words = scatter.served, plan.query.words
    if not scatter.settings.semantic or not plan.prose:
        return plan
    if unknown := [text for text, place in plan.wanted if place is None]:
        with scatter.paused():  # for the word lists to load
            unknown = await asyncio.to_thread(_real_words, unknown, served.vocabulary.languages)
    if not (words or unknown) or not (embedded := await model.embed(scatter, plan.prose)):
        return plan
    # A word that no page has is one that only the model can answer, so it counts as the rarest.
    rarest = idf(1, max(served.vocabulary.pages, 1))
    weight = WEIGHT * math.hypot(*(word.weight for word in words), *[rarest] * len(unknown))
    vector, baseline = embedded
    if _IDENTIFIER.fullmatch(plan.prose):  # the model cannot tell it from others like it
        meaning = Meaning(vector.tobytes(), baseline, weight * IDENTIFIER_SHARE, math.inf)
        shards = plan.shards
    else:
        meaning = Meaning(vector.tobytes(), baseline, weight, THRESHOLD)
        shards = served.within(plan.query.within)
        if len(plan.wanted) >= FEEDBACK_WORDS:
            meaning = await _refined(scatter, shards, plan.query, meaning)
    return dataclasses.replace(plan, query=replace(plan.query, meaning=meaning), shards=shards)


async def _refined(
    scatter: ScatterGather, shards: list[ServedShard], query: Query, meaning: Meaning
) -> Meaning:
    """Rocchio's pseudo-relevance feedback: the vector moves towards the best pages' passages.

    It takes no filter and no offset, so that these never change the order of two pages.
    """
    query = replace(query, meaning=meaning)
    task = QueryPhase(query, "relevance", 0, FEEDBACK_PAGES, with_vectors=True)
    hits = sorted(
        (-hit.sort_key, -hit.score, hit.url, vector)
        for each in (await scatter.ask(shards, task, QueryResult)).values()
        for hit, vector in zip(each.hits, each.vectors, strict=True)
    )
    if not (best := [vector for *_, vector in hits[:FEEDBACK_PAGES] if vector]):
        return meaning
    rows = np.stack([np.frombuffer(each, np.int8) for each in (meaning.vector, *best)])
    units = rows / norms_of(rows)[:, None]
    refined = quantised(units[0] + FEEDBACK_SHARE * units[1:].mean(0))
    return replace(meaning, refined=refined.tobytes())


def _real_words(words: list[str], languages: tuple[str, ...]) -> list[str]:
    return [word for word in words if typos.usage(word, languages)]
