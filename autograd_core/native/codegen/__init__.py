"""Writes LLVM IR and compiles it. Every back end uses this."""
