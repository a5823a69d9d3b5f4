"""Carrying out what the searcher asks of one shard."""

from rankworker.index.finding import find
from rankworker.index.matching import Matcher
from rankworker.index.reader import Index
from rankworker.index.snippets import excerpts
from rankworker.index.vocabulary import completions, corrections, distinctive_terms
from webcore.query import messages
from webcore.query.messages import Call, Candidates, Outcome


def perform(index: Index, shard: str, call: Call) -> Outcome:
    match task := call.task:
        case messages.Find():
            return find(index, task, call.hidden)
        case messages.Quote():
            return messages.Quoted(excerpts(Matcher(index), task.query, task.pages[shard]))
        case messages.Complete():
            return Candidates([completions(index, task, call.hidden)])
        case messages.Correct():
            return Candidates([corrections(index, word, call.hidden) for word in task.words])
        case messages.Characterise():
            return Candidates(distinctive_terms(index, task.groups))
        case messages.Summarise():
            index.visible(call.hidden)  # so that the first query need not
            return messages.Summary(index.statistics.term_filter.tobytes())
