"""The watch on Python state, which keeps a trace from freezing what a plain call would read afresh.

mentions.py reads names out of a function's code. reach.py follows them to places (places.py), and
stops at libraries (libraries.py). watch.py says whether those places still hold what they did.
edits.py spares it a copy of the large arrays, where the code cannot be writing to one.
"""
