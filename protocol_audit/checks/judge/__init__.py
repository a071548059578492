"""Decides which runs to make and what they mean.

Everything here is a function of traces. It starts no process: whatever needs a further run is given a
function that makes one. Its findings are names with their numbers, which `report/` puts into words.
"""
