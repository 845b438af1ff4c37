"""Many derivatives of a long tape, by sweeps that carry several directions across the lanes.

Once a tape's partials are numbers, any sweep is a list of weighted sums. So the tape is lengthened
to compute its partials (partials.py), the sweeps are listed (plan.py), and one small kernel runs
every such list (sums.py). Nothing is built or compiled for each direction. reach.py finds
which sums are needed.
"""
