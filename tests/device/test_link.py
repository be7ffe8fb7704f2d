import numpy as np
import pytest

from edgetwin import wire
from edgetwin.device.emulator import Emulator
from edgetwin.device.host_process import host_line
from edgetwin.device.session import Counter, Session
from edgetwin.errors import DeviceError
from tests.models import image_of, summer


class NoisyLine:
    """Drops, repeats or corrupts each byte with the given chance, in both directions."""

    def __init__(self, line, chance, seed):
        self.line, self.chance, self.rng = line, chance, np.random.default_rng(seed)

    carried = 0

    def spoil(self, data):
        self.carried += len(data)
        data = bytearray(data)
        for at in np.flatnonzero(self.rng.random(len(data)) < self.chance)[::-1]:
            kinds = [b"", data[at : at + 1] * 2, bytes([self.rng.integers(256)])]
            data[at : at + 1] = kinds[self.rng.integers(3)]
        return bytes(data)

    def write(self, data):
        self.line.write(self.spoil(data))

    def read(self, timeout):
        return self.spoil(self.line.read(timeout))


def emulator_with(component):
    target, _, image = image_of(component, "cortex-m4")
    return Emulator(target, image.contents)


def run(line, component, values):
    session = Session(line, "test", Counter("instructions"))
    rows = np.zeros(len(values), component.interface.input_dtype)
    rows["x"] = values
    return session, session.start(0, component.interface).step(rows)[0]["y"]


@pytest.mark.parametrize(("width", "rows"), [(2, 20_000), (300, 100)])
def test_a_noisy_line_gives_the_clean_result_and_steps_each_row_once(width, rows):
    component = summer(width)
    values = np.random.default_rng(1).integers(0, 2**32, (rows, width), dtype=np.uint32)
    values[::3] &= 0xFF00  # runs of zeros, and runs without any, are COBS's edge cases
    session, outputs = run(NoisyLine(emulator_with(component), 1e-3, 2), component, values)
    assert session.link.retries > 100
    expected = values + np.cumsum(values[:, :1], axis=0, dtype=np.uint32)
    np.testing.assert_array_equal(outputs, expected)


@pytest.mark.parametrize("width", [1, 6, 31, 32, 65, 160])
def test_at_least_four_fifths_of_the_line_is_payload(width):
    component = summer(width)
    line = NoisyLine(emulator_with(component), 0, 0)
    run(line, component, np.ones((2000, width)))
    assert 2000 * (4 * width + 4 * width + 4) >= 0.8 * line.carried  # inputs, outputs and the count


@pytest.mark.parametrize(
    ("trouble", "message"),
    [("for (;;) {}", "hangs"), ("*(volatile int *)0x70000000 = 1;", "hard fault")],
)
def test_a_hang_or_a_fault_is_reported_as_such(trouble, message):
    component = summer(extra=f"if (x[0] == 7) {{ {trouble} }}")
    with pytest.raises(DeviceError, match=message):
        run(emulator_with(component), component, [[1, 1], [7, 1]])


def test_a_reset_midway_is_reported_as_a_reset():
    component = summer()

    class Resetting:
        line, writes = emulator_with(component), 0

        def write(self, data):
            self.writes += 1
            if self.writes == 5:
                self.line = emulator_with(component)
            self.line.write(data)

        def read(self, timeout):
            return self.line.read(timeout)

    with pytest.raises(DeviceError, match="reset during the run"):
        run(Resetting(), component, np.ones((500, 2)))


def test_a_crash_of_the_host_build_is_an_error_and_not_our_crash():
    component = summer(extra="if (x[0] == 7) __builtin_trap();")
    program = image_of(component, "host")[2].program
    with host_line(program) as line, pytest.raises(DeviceError, match="crashed"):
        run(line, component, [[7, 1]])


@pytest.mark.parametrize(
    ("answer", "message"), [(b"", "does not answer"), (b"hello\0", "only damaged frames")]
)
def test_a_line_without_our_harness_is_given_up_on(answer, message):
    class Stranger:
        def write(self, data):
            pass

        def read(self, timeout):
            return answer

    with pytest.raises(DeviceError, match=message):
        Session(Stranger(), "test", None)


def test_every_single_bit_error_is_caught_by_the_crc():
    frame = wire.Frame(wire.Command.RUN, 513, bytes(range(40)))
    encoded = wire.encode(frame)[1:-1]
    assert wire.decode(encoded) == frame
    for bit in range(8 * len(encoded)):
        spoilt = bytearray(encoded)
        spoilt[bit // 8] ^= 1 << bit % 8
        assert wire.decode(bytes(spoilt)) is None
