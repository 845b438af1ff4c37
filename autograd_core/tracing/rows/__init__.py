"""Long arrays in a trace: one node stands for a whole vector, and one scalar graph for every row.

moves.py has the few operations that mix rows, rolling.py what a trace knows of its long arrays,
whole.py runs such a graph with NumPy, and blame.py finds in it where a nan began.
"""
