"""Running one sample's tape over the rows of a data set, and descending its gradient.

structure/ finds the groups of like nodes in a tape. choice.py picks a layout for them, rows/ or
across/, which lists kernel calls in the terms of common/. driver.py emits the code, and runner.py
calls it.
"""
