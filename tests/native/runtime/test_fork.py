import os
import subprocess
import sys

import pytest

FORKS_WHILE_COMPILING = """
import os, signal, threading, time
from autograd_core import grad, jit, sin

def long(x):
    for _ in range(150):
        x = sin(x) * x + 1
    return x

def compile_for_ever():
    while True:
        jit(grad(long))(0.5)

threading.Thread(target=compile_for_ever, daemon=True).start()
for _ in range(12):
    time.sleep(0.02)
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(0 if jit(grad(lambda x: x * x))(3.0) == 6.0 else 1)
    if os.waitpid(child, 0)[1]:
        os._exit(1)
os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_another_thread_compiles_can_compile():
    subprocess.run([sys.executable, "-c", FORKS_WHILE_COMPILING], check=True, timeout=120)
