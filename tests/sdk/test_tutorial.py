"""Follows docs/tutorial.md to the letter.

In the order of the page: an `sh` block is run; a block after a line that ends in "`FILE`:" is saved
as that file, or is applied to it if it is a `diff`; a `text` block is what `graft watch` prints
next; and a `python` block is run.
"""

import os
import re
import subprocess
import sys

BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


def apply(diff, file):
    def side(sign):
        return "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] == sign)

    assert side("-") in file.read_text()
    file.write_text(file.read_text().replace(side("-"), side("+")))


def without_measurements(line):
    line = re.sub(r"[\d.]+ (us|ms|s)\b", "TIME", line.strip())
    return re.sub(r"^(changed) .*/|^(check FAILED: output \S+) .*", r"\1\2", line)


def test_the_tutorial(installation, source_dir, tmp_path, start):
    variables = os.environ | {"PATH": f"{installation.prefix / 'bin'}:{os.environ['PATH']}"}
    folder, watch, rounds = tmp_path, None, 0
    for name, language, body in BLOCK.findall((source_dir / "docs/tutorial.md").read_text()):
        if language == "diff":
            apply(body, folder / name)
        elif name:
            (folder / name).write_text(body)
        elif language == "text":
            expected = [without_measurements(line) for line in body.splitlines()]
            while without_measurements(watch.next()) != expected[0]:  # Skips the build's output.
                pass
            assert [without_measurements(watch.next()) for _ in expected[1:]] == expected[1:]
            rounds += 1
        elif language == "python":
            subprocess.run([sys.executable, "-c", body], cwd=folder, check=True)
        elif body.startswith("graft watch"):
            watch = start(["sh", "-c", f"exec {body}"], cwd=folder, env=variables)
        else:
            assert language == "sh"
            subprocess.run(["sh", "-ec", body], cwd=folder, env=variables, check=True)
            folder = folder.joinpath(*re.findall(r"^cd (\S+)", body, flags=re.MULTILINE))
    assert rounds >= 3
