"""The Debian packages of `./dev package`, unpacked into a temporary root."""

import re
import subprocess

import pytest

pytestmark = pytest.mark.full

PACKAGES = ["graft", "graft-dnnl", "graft-opencl"]


def output_of(*command):
    return subprocess.check_output(command, text=True)


def unpack(dist, package, root):
    [file] = dist.glob(f"{package}_*.deb")
    subprocess.run(["dpkg-deb", "--extract", file, root], check=True)
    return file


def names_in(relations):
    return set(re.findall(r"(?:^|[,|] )([\w.+-]+)", relations, re.MULTILINE))


def test_graft_runs_a_model(dist, debian_runtime, user, tmp_path):
    root = tmp_path / "root"
    unpack(dist, "graft", root)
    user.check_command(root / "usr/bin/graft", **debian_runtime)

    # As on Debian, where CMake may come upon the package through this link.
    (root / "lib").symlink_to("usr/lib")
    user.check_example(root / "lib/cmake/graft")


def test_a_back_end_adds_itself(dist, debian_runtime, user, tmp_path):
    graft = tmp_path / "root/usr/bin/graft"
    unpack(dist, "graft", tmp_path / "root")
    assert "dnnl" not in user.run(graft, "plugins").stdout

    unpack(dist, "graft-dnnl", tmp_path / "root")
    user.check_command(graft, "--pipeline", "dnnl", **debian_runtime)


def test_every_plugin_loads_with_debians_libraries(dist, debian_runtime, user, tmp_path):
    for package in PACKAGES:
        unpack(dist, package, tmp_path)
    plugins = list(tmp_path.glob("usr/lib/graft/plugins/*.so"))
    assert {"simd", "dnnl", "opencl"} <= {plugin.stem for plugin in plugins}

    report = user.run("/usr/bin/ldd", "--function-relocs", *plugins, **debian_runtime)
    assert not re.findall(".*(?:not found|undefined symbol).*", report.stdout + report.stderr)


@pytest.mark.parametrize("package", PACKAGES)
def test_each_linked_library_is_a_dependency(package, dist, tmp_path):
    depends = names_in(output_of("dpkg-deb", "--field", unpack(dist, package, tmp_path), "Depends"))
    binaries = [*tmp_path.glob("usr/bin/*"), *tmp_path.rglob("*.so")]
    needed = re.findall(r"NEEDED.*\[(lib.*)\]", output_of("readelf", "--dynamic", *binaries))
    assert needed

    for library in set(needed) - {file.name for file in tmp_path.glob("usr/lib/*")}:
        owners = re.findall("^[^:]+", output_of("dpkg-query", "-S", f"*/{library}"), re.MULTILINE)
        provided = output_of("dpkg-query", "--show", "--showformat=${Provides}\n", *owners)
        assert depends & {*owners, *names_in(provided)}, library
    assert ("graft" in depends) == (package != "graft")
    assert ("libdnnl2" in depends) == (package == "graft-dnnl")
