"""`pip install git+file://...`, which builds Graft in isolation."""

import shutil
import subprocess

import pytest

pytestmark = pytest.mark.full


@pytest.fixture
def url(source_dir, tmp_path):
    """Of a new repository that holds the sources as they are now, committed or not."""
    repository = tmp_path / "graft.git"
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    git = ["git", f"--git-dir={repository}", f"--work-tree={source_dir}"]
    author = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    subprocess.run([*git, "add", "--all"], check=True)
    subprocess.run([*git, *author, "commit", "--quiet", "--message=Snapshot"], check=True)
    return f"git+{repository.as_uri()}"


def test_pip_builds_and_installs(url, pip_install, user, tmp_path):
    # With the folders and flags of ./dev, nearly every object comes from the compiler's cache.
    clones = tmp_path / "clones"
    clones.mkdir()
    prefix = pip_install(
        url,
        TMPDIR=str(clones),
        CCACHE_BASEDIR=str(clones),
        CMAKE_CXX_COMPILER_LAUNCHER=shutil.which("ccache") or "",
        SKBUILD_BUILD_DIR="build",
        CMAKE_ARGS="-DGRAFT_WERROR=ON",
    )
    shutil.rmtree(clones)

    user.check_module(prefix / "bin/python")
    user.check_command(prefix / "bin/graft")


def test_pip_names_a_missing_library(url, pip_install, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        pip_install(url, CMAKE_ARGS="-DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON")
    assert "sudo apt install libtbb-dev\n" in capfd.readouterr().err
