"""What `jit` decides: which arguments are inputs, when to trace, and when to run eagerly.

Start at compiled.py. It asks cache.py for a path, which asks attempt.py for a trace, and layout.py
for the back end that compiles it.
"""
