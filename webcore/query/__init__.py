"""Queries: the lexer, the parser and the tree that it makes."""
