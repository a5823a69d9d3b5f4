"""Carrying out what the searcher asks of one shard."""

from rankworker.index.finding import find
from rankworker.index.matching import Matcher
from rankworker.index.reader import Index
from rankworker.index.snippets import excerpts
from rankworker.index.vocabulary import completions, corrections, distinctive_terms
from webcore.messages import search as messages
from webcore.messages.search import Candidates, ShardRequest, ShardResult


def perform(index: Index, shard: str, call: ShardRequest) -> ShardResult:
    match task := call.task:
        case messages.QueryPhase():
            return find(index, task, call.hidden)
        case messages.FetchPhase():
            return messages.FetchResult(excerpts(Matcher(index), task.query, task.pages[shard]))
        case messages.Complete():
            return Candidates([completions(index, task, call.hidden)])
        case messages.Correct():
            return Candidates([corrections(index, word, call.hidden) for word in task.words])
        case messages.DistinctiveTerms():
            return Candidates(distinctive_terms(index, task.groups))
        case messages.OpenIndex():
            index.visible(call.hidden)  # so that the first query need not
            return messages.TermFilter(index.statistics.term_filter.tobytes())
