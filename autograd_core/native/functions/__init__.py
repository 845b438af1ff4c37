"""`jit`: compiling ordinary scalar functions and their derivatives.

arguments.py and bindings.py decide when a trace can be reused. program.py turns a tape into
instructions, phrases.py finds their repeats, emit.py makes the code and path.py runs it.
compiled.py is the public face.
"""
