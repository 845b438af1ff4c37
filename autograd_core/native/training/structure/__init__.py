"""Finding the structure in a tape, as the groups of graph.py. No architecture is known here.

grouping.py runs the steps: terms.py reads each sum as a flat list, however it was written; nodes.py
splits it into a weighted sum, a sum of products and a total; blocks.py gathers sums that share
inputs or weights; batching.py puts like nodes together once all are ready; and lanes.py orders them
so that operands adjoin. They keep their long lists in the arrays of ragged.py.
"""
