"""`graft plugins --check`. tests/sdk/test_vendor_guide.py gives it a wrong kernel."""


def test_simd_passes(graft):
    report = graft.json("plugins", "--check", "simd")
    assert report["failed"] == 0
    assert {"Conv", "MatMul", "Softmax", "Add", "LSTM"} <= {op["op"] for op in report["ops"]}


def test_every_sample_gives_graphs_that_run(graft, pytestconfig):
    lines = (pytestconfig.rootpath / "configs/check.samples").read_text().splitlines()
    ops = {op for line in lines if line.startswith("[") for op in line[1:-1].split()}
    report = graft.json("plugins", "--check", "generic", "--pipeline", "reference", "--graphs", 4)
    assert {op["op"] for op in report["ops"]} == ops


def test_the_pipelines_first_executor_is_the_default(graft):
    lines = graft("plugins", "--check", "--op", "Relu").stdout.splitlines()
    assert lines[0].startswith("ok   Relu: ")
    assert lines[1:] == ["simd: 1 ops passed, 0 failed"]


def test_comparing_nothing_is_a_failure(graft):
    assert "claims none" in graft.error("plugins", "--check", "control", "--op", "Relu")


def test_wrong_names_get_advice(graft):
    assert 'did you mean "simd"' in graft.error("plugins", "--check", "smid")
    assert 'did you mean "Relu"' in graft.error("plugins", "--check", "--op", "Reluu")
    assert "--check" in graft.error("plugins", "--op", "Relu", status=2)
