"""Builds the Cython extensions. Set Y6EVAC_CHECKED=1 to compile them with bounds checks."""

import io
import os
from contextlib import redirect_stdout
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGES = ["controller", "planner", "firmware_bridge", "hil"]
CHECKED = os.environ.get("Y6EVAC_CHECKED") == "1"
# Cython's own support code, compiled once instead of into every module. All packages may import `params`.
SHARED_MODULE = "params._cython"
MAVLINK_HEADERS = Path("build/mavlink")
# Fused multiply-adds would make one seed fly differently on another processor.
COMPILER_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
QUIET_FLAGS = ["-Wno-address-of-packed-member", "-Wno-unused-function"]  # of generated code
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "show_performance_hints": not CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}


def generate_mavlink_headers() -> None:
    if (MAVLINK_HEADERS / "common" / "mavlink.h").exists():
        return
    import pymavlink
    from pymavlink.generator import mavgen

    definitions = Path(pymavlink.__file__).parent / "dialects" / "v20" / "ardupilotmega.xml"
    options = mavgen.Opts(str(MAVLINK_HEADERS), wire_protocol="2.0", language="C", validate=False)
    with redirect_stdout(io.StringIO()) as chatter:
        if not mavgen.mavgen(options, [str(definitions)]):
            raise RuntimeError(f"pymavlink could not write its C headers:\n{chatter.getvalue()}")


def extension(name: str, *sources: Path) -> Extension:
    return Extension(
        name,
        [str(source) for source in sources],
        include_dirs=[str(MAVLINK_HEADERS), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=COMPILER_FLAGS + QUIET_FLAGS,
    )


class GenerateAndBuild(build_ext):
    """Writes the C sources only when they are to be compiled, which an sdist and pip's look at the metadata are not."""

    def run(self) -> None:
        generate_mavlink_headers()
        in_c = cythonize(
            self.extensions,
            build_dir="build/cython",
            force=CHECKED,
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SHARED_MODULE,
        )
        sources = {each.name: each.sources for each in in_c}
        for each in self.extensions:
            each.sources = sources[each.name]
        super().run()


SOURCES = [source for package in PACKAGES for source in sorted(Path(package).rglob("*.pyx"))]
setup(
    ext_modules=[
        extension(SHARED_MODULE),
        *(extension(".".join(each.with_suffix("").parts), each) for each in SOURCES),
    ],
    cmdclass={"build_ext": GenerateAndBuild},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
