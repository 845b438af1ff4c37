"""Tracing a training step that the user wrote: `.data`, `.grad`, `backward()` and optimisers."""
