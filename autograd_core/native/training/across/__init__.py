"""The layout with lanes across samples, in which any graph is vector code.

A *cell* holds one number for each sample of a tile. Kernels find their cells through tables
(tables.py), so nothing is moved to bring operands side by side. plan.py hands each group to
blocks.py, maps.py, ragged.py or lookups.py, which add calls to a schedule (schedule.py), and
reuse.py then lets cells share memory. samples.py brings the data in. fusion.py joins runs of
elementwise steps, formulas.py writes them out for maps.py, and costs.py chooses the tile.
"""
