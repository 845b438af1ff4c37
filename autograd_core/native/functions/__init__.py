"""`jit`: compiling ordinary scalar functions and their derivatives.

compiled.py is the public face, with mapping.py for `.map`. cache.py keeps the paths, keyed by
arguments.py, and traces a call.py for each new one while account.py allows. bytecode.py turns a
tape into instructions, and emit.py each of those into code. phrases.py finds their repeats, and
script.py lays them out for interpreter.py. tiers.py says which code a path has earned, and path.py
and shortcut.py run it. layout.py chooses between that and swept_path.py, for forward sweeps.
attempt.py says what becomes of a trace, comparison.py holds it to floats, and effects.py repeats
its writes. unrolling.py keeps long arrays rolled where it can, and rolled_path.py runs the call.
fallback.py runs what cannot be compiled, and diagnosis.py looks into infinities and ties.
integers.py stands in for an argument that is an array of integers.
"""
