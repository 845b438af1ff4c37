"""The watch on Python state, which keeps a trace from freezing what a plain call would read afresh.

mentions.py reads names out of a function's code, and reach.py follows them. A name that the code
reads leads to places (places.py), and one that it writes to is a log (logs.py). libraries.py says
whose code is not read, and outside.py what cannot be watched at all. watch.py says what has
changed, and threads.py whether another thread may have done it.
"""
