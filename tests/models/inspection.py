"""Questions about what `graft inspect` shows."""

import json
import subprocess


def conversions_between_convolutions(path):
    """The layout conversions that run after the first convolution and before the last."""
    report = json.loads(subprocess.check_output(["graft", "inspect", "--json", path]))
    lines = report["text"].splitlines()
    places = [i for i, line in enumerate(lines) if "= Conv(" in line]
    assert len(places) > 1
    return [line for line in lines[places[0] : places[-1]] if "= ConvertLayout(" in line]
