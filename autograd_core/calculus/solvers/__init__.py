"""Roots, ODEs and integrals, written in plain Python on `scan` and `while_loop`."""
