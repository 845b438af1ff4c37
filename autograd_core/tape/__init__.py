"""The tape, and the tools that work on one. Nothing here knows about tracing or machine code."""
