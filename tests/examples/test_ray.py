"""The example of docs/serving.md, on a cluster."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent


@pytest.mark.full
def test_batch_inference_with_a_vendors_op(tmp_path):
    import pyarrow
    from pyarrow import parquet

    guide = (HERE.parents[1] / "docs/serving.md").read_text()
    commands = guide.partition("## Ray")[2].partition("```sh\n")[2].partition("```")[0]
    *preparations, example = commands.replace("\\\n", "").splitlines()
    subprocess.run(["bash", "-ec", "\n".join(preparations)], cwd=tmp_path, check=True)
    (tmp_path / "examples").symlink_to(HERE.parents[1] / "examples")
    x = np.random.default_rng(0).standard_normal(4000).astype("f")
    (tmp_path / "rows").mkdir()
    for number, part in enumerate(np.split(x, 8)):
        parquet.write_table(pyarrow.table({"x": part}), tmp_path / f"rows/{number}.parquet")

    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(
            [sys.executable, "-P", HERE / "local_ray.py", sys.executable, *example.split()[1:]],
            cwd=tmp_path,
            env=os.environ | {"RAY_TMPDIR": scratch},
            check=True,
        )

    results = parquet.read_table(tmp_path / "results").sort_by("x")
    np.testing.assert_array_equal(results["x"], np.sort(x))
    np.testing.assert_allclose(results["y"], 0.5 * np.sort(x) ** 3, rtol=1e-6)
