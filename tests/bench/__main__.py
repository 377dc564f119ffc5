"""Checks Graft's results on real models, and measures it beside other engines."""

import argparse
import importlib
import sys
from pathlib import Path

from bench import report
from bench.chart import to_svg
from bench.engines import GRAFT, use_pipeline
from bench.models import HEADLINE, MODELS, WIDER
from bench.options import Options

# Each is a flag, and a module of `bench.sections` that is imported only if it is asked for.
SECTIONS = {
    "calls": "the time of one call",
    "first-result": "the time from a model's path to its first result",
    "new-shapes": "the cost of a shape never seen before",
    "memory": "peak memory, and its growth as shapes change",
    "large-graphs": "the first result of graphs with up to 100,000 nodes",
    "quantised": "the time of one call to models of 8-bit integers",
    "tensorflow": "frozen Keras models and loops, beside TensorFlow",
    "ops": "single ops at a small and a large size, beside ONNX Runtime",
    "trees": "random forests and boosted trees, beside ONNX Runtime",
    "opt": "`graft opt` beside onnxslim",
}
DEFAULT_SECTIONS = ["calls", "first-result"]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    sections = parser.add_argument_group("sections", f"default: {', '.join(DEFAULT_SECTIONS)}")
    for name, summary in SECTIONS.items():
        sections.add_argument(
            f"--{name}", dest="sections", action="append_const", const=name, help=summary
        )
    parser.add_argument(
        "--models",
        nargs="+",
        choices=MODELS,
        default=[model.name for model in HEADLINE],
        metavar="NAME",
        help=f"any of {', '.join(MODELS)} (default: the first {len(HEADLINE)})",
    )
    parser.add_argument(
        "--wider",
        dest="models",
        action="store_const",
        const=[model.name for model in WIDER],
        help="the models outside the geometric mean",
    )
    parser.add_argument(
        "--cases",
        nargs="+",
        type=Path,
        default=[],
        metavar="DIR",
        help="more for --tensorflow: folders with a model.pb, in ONNX's test-data layout",
    )
    parser.add_argument(
        "--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=1.2,
        help="time spent on each engine, per model and thread count (default: %(default)s)",
    )
    parser.add_argument(
        "--pipeline", default="default", metavar="NAME|FILE", help="Graft's (default: %(default)s)"
    )
    parser.add_argument("--match", default="", metavar="REGEX", help="for --ops: only these cases")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the speed-ups, as SVG")
    arguments = parser.parse_args()
    if min(arguments.threads) < 1 or not arguments.seconds > 0:
        parser.error("--threads and --seconds must be positive")
    return arguments


def main() -> int:
    arguments = _parse_arguments()
    use_pipeline(arguments.pipeline)
    models = [MODELS[name] for name in arguments.models]
    options = Options(
        models, arguments.threads, arguments.seconds, arguments.cases, arguments.match
    )
    tables: list[report.Table] = []
    try:
        for name in arguments.sections or DEFAULT_SECTIONS:
            tables += importlib.import_module(f"bench.sections.{name.replace('-', '_')}").run(
                options
            )
    except ModuleNotFoundError as error:
        here = Path(__file__).parent
        files = f"-r {here / 'requirements.txt'} -r {here.parent / 'requirements-full.txt'}"
        sys.exit(f"error: {error}; run: pip install huggingface_hub {files}")

    print(report.to_markdown(tables))
    if arguments.json:
        arguments.json.write_text(report.to_json(tables))
    if arguments.chart:
        arguments.chart.write_text(to_svg(tables))

    failed = dict.fromkeys(
        failure.name
        for table in tables
        for failure in table.failures
        if failure.engine == GRAFT.name
    )
    if failed:
        print(f"error: Graft failed on {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
