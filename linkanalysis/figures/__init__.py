"""Plots of the analyses, each with the numbers behind it. Only drawing needs matplotlib."""
