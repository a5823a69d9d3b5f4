"""Which fetched pages are duplicates, errors, login forms or listings. No I/O.

Every decision is a function of all the pages of a finished crawl, so none depends on timing.
"""
