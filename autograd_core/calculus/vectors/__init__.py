"""Derivatives of graphs in which a node may stand for a whole long array."""
