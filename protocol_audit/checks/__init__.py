"""Watches and probes someone's evaluation code.

`run` starts the code in a guarded process, `watch` observes it from inside that process, and `judge`
decides what to run next and what the runs mean. They speak through the plain data of `records`.
"""
