import ctypes
import os
import threading
import time

import joblib
import numpy as np
import pytest

import nn
from autograd_core import grad, jacobian, jit
from autograd_core.native.runtime import cores, threads
from autograd_core.native.runtime.cores import available_threads


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Eight cores, and no limits but those in the files that a test writes."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(cores, "_ROOT", tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def write(groups, files):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in {"proc/self/cgroup": groups, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return write


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": str(quota), f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("0::/a/b:c", {"a/b:c/cpu.max": "400000 100000", "a/cpu.max": "200000 100000"}, 2),
        ("0::/a", {"other/cpu.max": "100000 100000"}, 8),
        ("3:cpu,cpuacct:/docker/f00\n0::/", version_1("cpu", 150000), 2),
        ("3:cpu:/a/b", version_1("cpu/a/b", -1) | version_1("cpu/a", 300000), 3),
        ("4:cpuset:/a\n3:cpu:/", version_1("cpu", -1) | version_1("cpu/a", 100000), 8),
        ("nonsense", {"cpu.max": "1 0"}, 8),
    ],
)
def test_a_containers_quota(machine, groups, files, expected):
    machine(groups, files)
    assert available_threads() == expected


def test_each_change_of_the_variable_is_noticed(machine, monkeypatch):
    settings = {"3": 3, "4,2": 4, " 2 ": 2, "64": 8} | dict.fromkeys(["", "0", "-1", "a", "1.5"], 8)
    for text, expected in settings.items():
        monkeypatch.setenv("OMP_NUM_THREADS", text)
        assert available_threads() == expected


def test_joblibs_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = joblib.Parallel(2)(joblib.delayed(available_threads)() for _ in range(2))
    assert counts == [max(1, joblib.cpu_count() // 2)] * 2


@pytest.fixture
def asked(machine, monkeypatch):
    """The number of helper threads that each shared call asks for."""
    counts, wake = [], threads.ThreadPool.wake
    monkeypatch.setattr(threads.ThreadPool, "wake", lambda x, n: (counts.append(n), wake(x, n)))
    return counts


ROWS = np.linspace(0, 1, 400_000).reshape(-1, 2)
TAKE_THREADS = {
    "map": lambda: jit(grad(lambda x: np.sin(x[0]) * x[1])).map,
    "predict": lambda: nn.MLP(2, [16, 1], seed=0).predict,
}


@pytest.mark.parametrize("name", TAKE_THREADS)
def test_the_keyword(name, asked, monkeypatch):
    run = TAKE_THREADS[name]()
    alone = run(ROWS, threads=1)
    assert not asked
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert np.array_equal(run(ROWS, threads=3), alone)
    assert max(asked) == 2
    asked.clear()
    assert np.array_equal(run(ROWS), alone)
    assert not asked
    with pytest.raises(ValueError, match="threads must be at least 1, got -1"):
        run(ROWS, threads=-1)
    for wrong in (True, 2.0, "2"):
        with pytest.raises(TypeError, match="threads must be a whole number"):
            run(ROWS, threads=wrong)


def mixing(x):
    for _ in range(6):
        x = np.sin(x + x.sum())
    return x


@pytest.mark.parametrize(
    ("f", "size"), [(grad(lambda x: np.sin(x).sum()), 400_000), (jacobian(mixing), 400)]
)
def test_compiled_arrays_and_sweeps_obey_the_variable(f, size, asked, monkeypatch):
    compiled, x = jit(f), np.linspace(0, 1, size)
    expected = compiled(x)
    for count in (1, 3, 2):
        asked.clear()
        monkeypatch.setenv("OMP_NUM_THREADS", str(count))
        assert np.array_equal(compiled(x), expected)
        assert max(asked, default=0) == count - 1


def test_workers_left_awake_by_a_wider_round_take_no_part():
    seen = set()

    @ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * threads.ARGUMENTS)
    def note(*_):
        seen.add(threading.get_ident())
        time.sleep(0.002)
        return 0

    table = np.zeros((24, 1 + threads.ARGUMENTS), np.int64)
    table[:, 0] = ctypes.cast(note, ctypes.c_void_p).value
    for count in (6, 2) * 3:
        seen.clear()
        threads.with_pool(count, lambda x: x.lead(x.address, table.ctypes.data, len(table)))
        assert len(seen) <= count
