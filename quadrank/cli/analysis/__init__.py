"""Joins the link analyses to snapshots and to the terminal. Only running commands import it."""
