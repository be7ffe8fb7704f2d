"""Checks of one compiled component, without a firmware folder."""

import subprocess
from importlib import import_module

from edgetwin.native.toolchain import ZIG
from edgetwin.verify.comparison import Replay
from edgetwin.workflows.measuring import measure

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Werror", "-pedantic", "-ffreestanding"]
CLANG = [ZIG, "clang", "-isystem", ZIG.parent / "lib/include", "-fsyntax-only"]
STRICT_COMPILERS = {
    "16-bit int": [*CLANG, "--target=msp430", "-std=c99"],
    "clang C++": [*CLANG, "--target=thumbv7em-none-eabi", "-xc++", "-std=c++11"],
    "gcc": ["arm-none-eabi-gcc", "-mthumb", "-mcpu=cortex-m4", "-std=c99", "-O2", "-c"],
    "gcc -O0 C++": ["arm-none-eabi-gcc", "-mthumb", "-mcpu=cortex-m4", "-xc++", "-O0", "-c"],
}
SANITISED_MAIN = """
#include "twin_{name}.h"
#include <stdint.h>
#include <stdio.h>
int main(void) {{
    {declarations}
    while ({reads}) {{ {call} }}
    return 0;
}}
"""


def compare(component, target="cortex-m4", data=None, change=lambda answers: None):
    """Its check's verdict on an emulated core. `change` may spoil the device's answers."""

    def run(rows):
        answers = measure(component, rows, target).outputs.copy()
        change(answers)
        return answers

    check = import_module(f"edgetwin.verify.{component.interface.check}").check
    return check(Replay(component.interface, component.model, data, run))


def passes(comparison):
    return comparison.mismatches == 0 and all(verdict.passed for verdict in comparison.verdicts)


def warnings(component, compiler, folder):
    """What `compiler` says about the component's sources."""
    sources = _write(component, folder)
    command = map(str, [*STRICT_COMPILERS[compiler], *STRICT, *sources])
    return subprocess.run(list(command), cwd=folder, capture_output=True, text=True).stderr[:3000]


def sanitiser_report(component, rows, folder):
    """What UBSan and ASan say about a run over `rows`."""
    interface, harness = component.interface, component.harness
    arrays = [
        f"{'float' if f.dtype == 'float32' else f.dtype + '_t'} {f.name}[{f.count}];"
        for f in (*interface.inputs, *interface.outputs)
    ]
    main = SANITISED_MAIN.format(
        name=interface.name,
        declarations=" ".join([*arrays, f"{harness.state};"]),
        reads=" && ".join(f"fread({f.name}, sizeof {f.name}, 1, stdin)" for f in interface.inputs),
        call=harness.call,
    )
    (folder / "main.c").write_text(main)
    flags = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", *flags, "main.c", *_write(component, folder)], cwd=folder, check=True)
    done = subprocess.run(folder / "a.out", input=rows.tobytes(), capture_output=True)
    return done.stderr.decode()[:3000] or done.returncode


def _write(component, folder):
    for name, text in component.files.items():
        (folder / name).write_text(text)
    return [name for name in component.files if name.endswith(".c")]
