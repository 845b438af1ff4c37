from autograd_core.tape.sweep import forward_sweep, reverse_sweep

EDGES = {"a": [("x", 2.0), ("y", 3.0)], "b": [("a", 5.0), ("x", 7.0)], "c": [("y", 0.0)]}


def test_both_sweeps_add_up_every_path():
    assert reverse_sweep("b", "ba", EDGES.get) == {"b": 1.0, "a": 5.0, "x": 17.0, "y": 15.0}
    assert forward_sweep({"x": 1.0}, "abc", EDGES.get) == {"x": 1.0, "a": 2.0, "b": 17.0}
    assert forward_sweep({"x": 1.0, "y": 10.0}, "abc", EDGES.get)["b"] == 167.0


def test_a_zero_partial_stops_an_infinite_tangent():
    assert "c" not in forward_sweep({"y": float("inf")}, "abc", EDGES.get)
