"""Writes a tape as C or JavaScript, for `export` and for the playgrounds."""
