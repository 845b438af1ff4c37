"""Running one sample's tape over the rows of a data set, and descending its gradient.

grouping.py finds the structure in a tape, as the groups of graph.py, with terms.py, nodes.py,
blocks.py, batching.py and lanes.py. choice.py picks a layout. plan.py, with a row for each sample,
lists the kernel calls with placement.py, calls.py, dense_calls.py, uses.py, tuning.py and
schedule.py; across/ does the same with lanes across samples. kernels.py, gather.py, dense.py,
lookahead.py, update.py, samples.py and driver.py emit the code, and runner.py calls it.
"""
