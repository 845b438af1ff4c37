import re


def test_the_demo(tmp_path, capsys):
    from nn import demo

    demo.main(["--out", str(tmp_path)])
    assert len(re.findall(r"test accuracy 9[6-9]", capsys.readouterr().out)) == 3
    assert {path.name for path in tmp_path.iterdir()} == {"demo-loss.png", "demo-graph.png"}


def test_the_demo_finishes_without_graphviz(tmp_path, capsys, monkeypatch):
    from autograd_core.show.pictures import picture
    from nn import demo

    def fail(graph, kind):
        raise ImportError("pictures need pygraphviz")

    monkeypatch.setattr(picture, "render", fail)
    monkeypatch.setattr(demo, "VARIANTS", {"batch": {"method": "batch", "lr": 1.0, "epochs": 2}})
    demo.main(["--out", str(tmp_path)])
    assert "graph was not drawn: pictures need pygraphviz" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["demo-loss.png"]
