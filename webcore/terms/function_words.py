"""English function words: articles, pronouns, auxiliaries, prepositions and conjunctions.

The forgiving match does not require a page to have them. The SMART list is far longer, and holds
words that people search for, such as `course`, `help` and `first`.
"""

_WORDS = """
a about after again all also am an and any anybody anyone anything are aren't as at be because been
before being between both but by can can't cannot cant could couldn't did didn't do does doesn't
doing don't dont during each for from get gets getting go had has hasn't have haven't having he her
here hers him his how i i'd i'll i'm i've if im in into is isn't it its itself just many may me
might mine much must my myself need needs no nor not of on onto or our ours please shall she should
shouldn't so some somebody someone something such than that the their theirs them then there these
they they're this those through to too until upon us very want wants was wasn't we we're we've were
what whats when where whether which while who whom whose why will with within won't would wouldn't
you you're you've your yours
"""

FUNCTION_WORDS = frozenset(_WORDS.split())

# Before a name, these are as optional as function words.
HONORIFICS = frozenset({"dr", "prof", "mr", "mrs", "miss", "mx", "sir", "rev"})
