"""The back end for ordinary functions: tape, bytecode, and then an interpreter or straight code."""
