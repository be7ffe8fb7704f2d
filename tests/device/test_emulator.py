import numpy as np
import pytest

from edgetwin.device.emulator import Emulator
from edgetwin.device.session import Session
from edgetwin.errors import DeviceError
from edgetwin.targets import find_target
from edgetwin.workflows.measuring import measure
from tests.models import image_of, summer


def count(assembly, target):
    component = summer(extra=f'__asm__ volatile("{assembly}" ::: "cc");')
    return measure(component, np.zeros(3, component.interface.input_dtype), target).instructions


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m3", "cortex-m4", "rv32imc"])
def test_each_added_instruction_counts_once(target):
    assert list(count(r"nop\n" * 38, target) - count(r"nop\n", target)) == [37] * 3


def test_skipped_and_wide_instructions_count_once_each():
    skipped = r"cmp r0, r0\n itt ne\n addne r0, #1\n addne.w r0, r0, #256\n"
    assert list(count(skipped + "nop", "cortex-m4") - count("nop", "cortex-m4")) == [4] * 3


@pytest.mark.parametrize("access", ["ldreq", "streq"])
def test_a_pages_first_access_inside_an_it_block_leaves_no_condition_behind(access):
    code = rf"cmp r0, r0\n itt eq\n {access} r1, [%1]\n cmpeq %1, #0\n b 1f\n 1: add %0, #1"
    extra = f"""for (uint32_t at = 0xE000E400; at < 0xE000EC00; at += 0x400) {{
        uint32_t done = 0;
        __asm__ volatile("{code}" : "+r"(done) : "r"(at) : "r1", "cc");
        if (done != 1) __builtin_trap();
    }}"""
    component = summer(extra=extra)
    assert measure(component, np.zeros(1, component.interface.input_dtype)).instructions >= 2 * 6


def test_an_m0plus_refuses_m4_code():
    image = image_of(summer(), "cortex-m4")[2]
    with pytest.raises(DeviceError, match="hard fault"):
        Session(Emulator(find_target("cortex-m0plus")[0], image.contents), "test", None)


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "rv32imc"])
@pytest.mark.parametrize(
    "misdeed",
    [
        "static const uint32_t kept = 1; *(volatile uint32_t *)&kept += 1;",
        "*(volatile uint32_t *)0x30000000 = 1;",
        "(void)*(volatile uint32_t *)0x30000000;",
        "static uint32_t code[2]; ((void (*)(void))((uintptr_t)code | 1))();",
    ],
    ids=["writes flash", "writes nowhere", "reads nowhere", "runs RAM"],
)
def test_memory_that_is_misused_gives_a_hard_fault(target, misdeed):
    component = summer(extra=misdeed)
    with pytest.raises(DeviceError, match="hard fault"):
        measure(component, np.zeros(1, component.interface.input_dtype), target)


def test_ram_counts_state_static_data_and_stack():
    def ram(extra):
        component = summer(extra=extra)
        return measure(component, np.zeros(1, component.interface.input_dtype)).ram_bytes

    fill = "volatile uint32_t b[500]; for (int k = 0; k < 500; k++) b[k] = x[0];"
    assert 2004 <= ram(fill) <= 2060
    assert 2004 <= ram(f"static {fill}") <= 2060
