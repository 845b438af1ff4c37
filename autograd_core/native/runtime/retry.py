"""Quick code first, and careful code only once it is needed.

The chain rule takes 0 × inf for 0. Code that tests for this is said to have *strong zeros*. Plain
products are quicker, and where they differ they give nan, so no wrong number can slip through.
"""

from __future__ import annotations


class Retrying:
    strong_zeros = False  # of the code in use

    def compile(self, strong_zeros: bool) -> None:
        """Replace the code in use."""

    def should_retry(self, had_strong_zeros: bool) -> bool:
        """Call this after a result that is not finite. Another thread may have switched already."""
        if not (had_strong_zeros or self.strong_zeros):
            self.compile(strong_zeros=True)
            self.strong_zeros = True
        return not had_strong_zeros
