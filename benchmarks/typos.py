"""How often a misspelling is searched as the right word, and how often a good query is changed.

    python -m benchmarks.typos MISSPELLINGS.tsv QUERIES.tsv --data quadrank-data

Each line of the first file has a misspelling, a tab, and its right words with commas between.
The second is a file as for `quadrank evaluate`. The data folder is only read.
"""

import argparse
from pathlib import Path
from statistics import mean

from benchmarks.search import ask, serving
from rankworker.catalog_file import CatalogFile
from rankworker.layout import DataFolder
from rankworker.reader_cache import ReaderCache
from searchapi.judgements import read_judgements
from webcore.terms.tokeniser import stop_list, visible_term


def words_of(folder):
    """A test of whether a word is in the visible text of any page."""
    data = DataFolder(folder)
    manifest, readers = CatalogFile(data.catalogs).read().snapshot(), ReaderCache(data)
    indexes = [readers.index(manifest.number, shard.name) for shard in manifest.corpus.shards]
    stop = stop_list(manifest.stop_words)
    return lambda word: any(
        s.term_range(visible_term(word, stop)) for each in indexes for s in each.segments
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("misspellings", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--data", type=Path, default=Path("quadrank-data"))
    options = parser.parse_args()

    is_used, cases = words_of(options.data), []
    for line in options.misspellings.read_text().lower().splitlines():
        wrong, _, right = line.partition("\t")
        words = [each.strip() for each in right.replace("\t", ",").split(",")]
        if any(map(is_used, words)) and not is_used(wrong):
            cases.append((wrong, words))
    queries = [each.query for each in read_judgements(options.queries)]
    with serving(options.data) as (_, port):
        for match, key in (("forgiving", "corrected"), ("exact", "did_you_mean")):
            hits = [ask(port, wrong, match=match, limit=1)[key] in right for wrong, right in cases]
            every, odd, even = (mean(some) for some in (hits, hits[::2], hits[1::2]))
            print(f"{key}: {every:.1%} of {len(cases)}; odd rows {odd:.1%}, even rows {even:.1%}")
        changed = [each for each in queries if ask(port, each, match="forgiving")["corrected"]]
    print(f"{len(changed)} of {len(queries)} queries are changed", *changed, sep="\n")


if __name__ == "__main__":
    main()
