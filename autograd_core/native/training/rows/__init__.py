"""The layout with a row of cells for each sample, and lanes across neurons.

plan.py lists the kernel calls, with placement.py, calls.py, dense_calls.py, uses.py, tuning.py and
schedule.py. The kernels are in dense.py, kernels.py, gather.py and lookahead.py, and samples.py
brings the data in.
"""
