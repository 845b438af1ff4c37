"""The graph as every view reads it, and `diagnose`. The views are in the three folders."""
