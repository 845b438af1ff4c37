"""`jit`: compiling ordinary scalar functions and their derivatives.

arguments.py and bindings.py decide when a trace can be reused. program.py turns a tape into
instructions, emit.py turns those into code, path.py runs it, and compiled.py is the public face.
"""
