"""The benchmark's own arithmetic and plumbing."""

import time
from xml.etree import ElementTree

import pytest

from bench.chart import to_svg
from bench.measure import Result
from bench.processes import RemoteError, in_fresh_process
from bench.report import Failure, comparison

_ENGINES = ["Graft", "slow", "quick"]
_RESULTS = [
    Result("a", _ENGINES, {"Graft": 1.0, "slow": 5.0, "quick": 2.0}),
    Result("b<", _ENGINES, {"Graft": 1.0, "slow": 8.0}, {"quick": "refused"}),
]


def test_a_speed_up_is_over_the_fastest_peer_that_ran() -> None:
    table = comparison("title", _RESULTS)
    assert [row[-1] for row in table.rows] == pytest.approx([2, 8, 4])
    assert table.failures == [Failure("quick", "b<", "refused")]


def test_a_failure_of_graft_leaves_no_mean() -> None:
    failed = Result("c", _ENGINES, {"slow": 1.0}, {"Graft": "wrong"})
    assert comparison("title", [*_RESULTS, failed]).rows[-1][-1] is None


def test_the_chart_names_each_model() -> None:
    chart = ElementTree.fromstring(to_svg([comparison("title", _RESULTS)]))
    assert {"a", "b<", "Geometric mean of 2"} <= {element.text for element in chart}


def test_a_fresh_process_gives_its_result_or_its_error_or_is_stopped() -> None:
    assert in_fresh_process(int, "7") == 7
    with pytest.raises(RemoteError, match="ValueError"):
        in_fresh_process(int, "seven")
    with pytest.raises(TimeoutError):
        in_fresh_process(time.sleep, 600, limit=0)
