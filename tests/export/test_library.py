"""The rules of the device code, held against every kind of component."""

import re
import subprocess
from importlib.resources import files

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from unicorn import UC_HOOK_CODE
from unicorn.arm_const import UC_ARM_REG_SP

from edgetwin import api
from edgetwin.device.emulator import Emulator
from edgetwin.device.host_process import host_line
from edgetwin.device.location import emulated_flash
from edgetwin.device.session import Session
from edgetwin.native.toolchain import ZIG, find_compiler
from tests.models import needs

STRICT = ["-O2", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-pedantic", "-c"]
M4 = ["-mthumb", "-mcpu=cortex-m4", "-ffreestanding"]
CLANG_M4 = [
    ZIG,
    "clang",
    "--target=thumbv7em-none-eabi",
    *M4,
    "-isystem",
    ZIG.parent / "lib/include",
]
CLANG_MSP430 = [ZIG, "clang", "--target=msp430", "-ffreestanding", *CLANG_M4[-2:]]
INTEGER_HELPER = (
    r"__aeabi_(u?idiv(mod)?|u?ldivmod|lmul|lasr|llsl|llsr)|__gnu_thumb1_case_\w+|__clz[sd]i2"
)


@pytest.fixture(scope="module")
def exports(demo, tree_model, tmp_path_factory):
    """Firmware by name: each kind of model, plain and portable, for speed and for size."""
    folder, ours = tmp_path_factory.mktemp("exports"), [demo / "swing", demo / "classifier"]
    bare = [tree_model, demo / "swing" / "trajectory_quantised.tflite"]
    choices = {
        "ours": (ours, {}),
        "bare": (bare, {"probabilities": True}),
        "ours_portable": (ours, {"portable": True, "optimize": "size"}),
        "bare_portable": (bare, {"portable": True, "optimize": "size"}),
    }
    return {
        name: api.export(models, target="cortex-m4", out=folder / name, prefix=name, **options)
        for name, (models, options) in choices.items()
    }


def sources(firmware, *groups):
    return [path for group in groups for path in sorted((firmware.folder / group).glob("*.c"))]


def build(command, firmware, tmp_path, groups=("library", "examples")):
    includes = [f"-I{firmware.folder / group}" for group in ("library", "harness")]
    words = [*command, *includes, *sources(firmware, *groups)]
    done = subprocess.run(list(map(str, words)), cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]


@pytest.mark.parametrize("language", [["-std=c99"], ["-xc++", "-std=c++11"]], ids=["c", "c++"])
@pytest.mark.parametrize(
    "compiler",
    [
        pytest.param(CLANG_M4, id="clang"),
        pytest.param(
            ["arm-none-eabi-gcc", *M4],
            id="arm-gcc",
            marks=[needs("arm-none-eabi-gcc"), pytest.mark.slow],
        ),
        pytest.param(["gcc"], id="gcc", marks=[needs("gcc", "g++"), pytest.mark.slow]),
    ],
)
def test_the_library_compiles_without_a_warning(exports, tmp_path, compiler, language):
    for firmware in exports.values():
        build([*compiler, *language, *STRICT], firmware, tmp_path)


def test_library_and_harness_compile_where_int_has_16_bits(exports, tmp_path):
    for firmware in exports.values():
        build(
            [
                *CLANG_MSP430,
                "-std=c99",
                *STRICT,
                "-fsyntax-only",
                "-Wno-unused-command-line-argument",
            ],
            firmware,
            tmp_path,
            ("library", "harness"),
        )


def test_portable_source_has_no_8_bit_type_and_no_sizeof(exports):
    for name in ("ours_portable", "bare_portable"):
        for path in exports[name].folder.glob("[lh]*/*.[ch]"):
            code = re.sub(r'/\*.*?\*/|"(\\.|[^"\\])*"', "", path.read_text(), flags=re.S)
            code = re.sub(r"#ifdef ET_OWN_IMAGE.*#else", "", code, flags=re.S)
            code = re.sub(r"const char ?\*|sizeof\(et_state_alone\)", "", code)  # names; a report
            assert not re.findall(r"\bu?int8_t|\bchar\b|\bsizeof\b|\bdouble\b", code), path.name


@pytest.mark.parametrize(
    "cc",
    [None, pytest.param("arm-none-eabi-gcc", marks=[needs("arm-none-eabi-gcc"), pytest.mark.slow])],
)
@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4"])
def test_symbols_carry_the_prefix_and_need_only_integer_helpers(exports, core, cc):
    for prefix in ("ours", "ours_portable"):
        library = {
            p.name: p.read_text() for p in (exports[prefix].folder / "library").glob("*.[ch]")
        }
        for path in find_compiler(core, cc).compile(library).values():
            with path.open("rb") as file:
                symbols = list(ELFFile(file).get_section_by_name(".symtab").iter_symbols())
            for symbol in [s for s in symbols if s["st_info"]["bind"] != "STB_LOCAL"]:
                needed = symbol["st_shndx"] == "SHN_UNDEF"
                assert re.fullmatch(INTEGER_HELPER if needed else rf"{prefix}_\w+", symbol.name)


@pytest.mark.slow
@needs("cmake", "arm-none-eabi-gcc")
def test_two_exports_link_into_one_cmake_project(exports, tmp_path):
    names = ("ours", "ours_portable")
    examples = " ".join(str(p) for n in names for p in sources(exports[n], "examples"))
    (tmp_path / "main.c").write_text(
        "".join(
            f'#include "{n}_{part}.h"\n' for n in names for part in ("classifier", "network", "ukf")
        )
        + "int main(void) { return 0; }\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.15)\nproject(mine C)\n"
        + "".join(f"add_subdirectory({exports[n].folder}/library {n})\n" for n in names)
        + f"add_executable(mine main.c {examples})\ntarget_link_libraries(mine {' '.join(names)})\n"
    )
    settings = [
        "SYSTEM_NAME=Generic",
        "C_COMPILER=arm-none-eabi-gcc",
        "C_FLAGS=-mcpu=cortex-m4 -mthumb --specs=nosys.specs",
    ]
    subprocess.run(
        ["cmake", "-B", "out", *(f"-DCMAKE_{s}" for s in settings)], cwd=tmp_path, check=True
    )
    subprocess.run(["cmake", "--build", "out"], cwd=tmp_path, check=True)
    linked = (tmp_path / "out" / "mine").read_bytes()
    assert all(
        f"{n}_{part}_step".encode() in linked for n in names for part in ("classifier", "ukf")
    )


def hostile_rows(interface, count, seed):
    """Random bits, then rows held at each end of their range and at zero, then small values."""
    rng, dtype = np.random.default_rng(seed), interface.input_dtype
    rows = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).copy()
    for name in dtype.names:
        column = rows[name]
        if column.dtype.kind != "f":
            limits, block = np.iinfo(column.dtype), count // 8
            for k, value in enumerate((limits.min, limits.max, 0)):
                column[k * block : (k + 1) * block] = value
            column[-2 * block :] >>= rng.integers(
                limits.bits, size=column[-2 * block :].shape
            ).astype(column.dtype)
    return rows


@pytest.mark.slow
@needs("gcc")
def test_hostile_inputs_cause_no_undefined_behaviour_and_give_the_devices_bits(exports, tmp_path):
    flags = [
        "-O1",
        "-ffp-contract=off",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
    ]
    port = files("edgetwin.firmware_export") / "boards" / "host.c"
    for firmware in exports.values():
        build(["gcc", *flags, port, "-o", "harness"], firmware, tmp_path, ("library", "harness"))
        device = Session(Emulator(firmware.target, firmware.image.read_bytes()), "m4", None)
        with host_line(tmp_path / "harness") as line:
            host = Session(line, "host", None)
            for index, part in enumerate(firmware.parts):
                rows = hostile_rows(part.interface, 4000, index)
                answers = [s.start(index, part.interface).step(rows)[0] for s in (host, device)]
                assert answers[0].tobytes() == answers[1].tobytes(), part.interface.name


def test_the_reported_stack_is_the_emulators_lowest_stack_pointer(exports):
    for firmware in (exports["ours"], exports["bare"]):
        for index, part in enumerate(firmware.parts):
            emulator, depths = Emulator(firmware.target, firmware.image.read_bytes()), []
            emulator.core.hook_add(
                UC_HOOK_CODE,
                lambda core, _address, _size, seen: seen.append(core.reg_read(UC_ARM_REG_SP)),
                depths, part.footprint.start, part.footprint.stop - 1,
            )  # fmt: skip
            session = Session(emulator, "m4", None)
            session.paint_stack()
            session.start(index, part.interface).step(hostile_rows(part.interface, 8, 0))
            stack, traced = session.memory_used("it")[1], max(depths) - min(depths)
            assert traced <= stack <= traced + 48, part.interface.name  # the caller's own pushes


@pytest.mark.parametrize("name", ["classifier", "network", "ukf"])
def test_a_changed_constant_in_the_flash_fails_and_names_its_component(cli, flashed, demo, name):
    firmware = api.export(
        [demo / "swing", demo / "classifier"], target="cortex-m4", out=flashed(demo / "swing")
    )
    cli("flash", firmware.folder)
    place = next(part.footprint for part in firmware.parts if part.interface.name == name)
    with (firmware.folder / "image.elf").open("rb") as file:
        symbols = list(ELFFile(file).get_section_by_name(".symtab").iter_symbols())
    own = [s for s in symbols if place.start <= s["st_value"] < place.stop]
    tables = [s for s in own if s["st_info"]["type"] == "STT_OBJECT"] or own
    table = max(tables, key=lambda symbol: symbol["st_size"])
    flash = bytearray(firmware.image.read_bytes())
    flash[table["st_value"] + table["st_size"] // 2 - firmware.target.flash.origin] ^= 1
    emulated_flash(firmware.folder).write_bytes(flash)
    outcome = cli("verify", firmware.folder, "--component", name, status=1)
    assert f"flash of the {name} differs" in outcome.out + outcome.err


@pytest.mark.parametrize(
    "target",
    ["cortex-m0plus", *(pytest.param(t, marks=pytest.mark.slow) for t in ("cortex-m3", "rv32imc"))],
)
def test_other_cores_give_the_host_builds_bits(cli, flashed, demo, target):
    assert (
        "PASSED" in cli("verify", flashed(demo / "swing", demo / "classifier", target=target)).out
    )
