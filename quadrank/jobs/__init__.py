"""The work behind each command and API call. A job emits events, returns a result, never prints.

Jobs block until they are done. A program that has threads or an event loop of its own calls them
within `loop.shared_loop()`.
"""
