"""The compiler: trace -> tape -> plan -> LLVM IR -> call. It loads LLVM on first use."""
