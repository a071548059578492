"""Finds the honest score of a script that leaks, by repairing it from outside and running it again.

`course` closes one leak after another and looks for the next. `repairs` says which repair suits a leak,
`script` runs the code under them, and `stand_ins` carries them out inside a run. `measurement` scores the
repaired script in its own metric, which `formula` works out. `edits` writes the repairs as code.
"""
