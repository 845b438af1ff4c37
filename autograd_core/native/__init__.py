"""The back ends, which turn a tape into machine code. LLVM is loaded on first use."""
