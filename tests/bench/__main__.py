"""Checks Graft's results on real models, and times it beside ONNX Runtime and OpenVINO."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from bench import report
from bench.check import expected_outputs
from bench.engines import GRAFT
from bench.measure import measure
from bench.models import HEADLINE, MODELS, WIDER


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        choices=MODELS,
        default=[model.name for model in HEADLINE],
        metavar="NAME",
        help=f"any of {', '.join(MODELS)} (default: the first {len(HEADLINE)})",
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
        "--wider", action="store_true", help="add the models outside the geometric mean"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    arguments = parser.parse_args()
    if min(arguments.threads) < 1 or not arguments.seconds > 0:
        parser.error("--threads and --seconds must be positive")
    return arguments


def main() -> int:
    arguments = _parse_arguments()
    names = arguments.models + [model.name for model in WIDER if arguments.wider]
    try:
        # Exporters print their progress, and standard output is for the report.
        with redirect_stdout(sys.stderr):
            paths = {name: MODELS[name].fetch() for name in names}
    except ModuleNotFoundError as error:
        requirements = Path(__file__).with_name("requirements.txt")
        sys.exit(f"error: {error}; run: pip install huggingface_hub -r {requirements}")

    results = []
    for name, path in paths.items():
        print(f"timing {name}", file=sys.stderr)
        all_feeds = MODELS[name].feeds()
        expected = expected_outputs(path, all_feeds)
        for threads in arguments.threads:
            results.append(measure(path, all_feeds, expected, threads, arguments.seconds))

    print(report.to_markdown(results))
    if arguments.json:
        arguments.json.write_text(report.to_json(results))

    failed = dict.fromkeys(result.model for result in results if GRAFT.name in result.failures)
    if failed:
        print(f"error: Graft failed on {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
