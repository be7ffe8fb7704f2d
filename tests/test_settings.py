import pytest

from edgetwin.errors import InputError
from edgetwin.network import read_network

NETWORK = """frequency = 50
speed_unit = "HZ"
bus = [{ name = "G", kind = "Machine", power = 1, speed = "F" }]
"""


def test_a_keyword_may_have_any_letter_case_and_a_name_keeps_its_own(tmp_path):
    (tmp_path / "n.toml").write_text(NETWORK)
    network = read_network(tmp_path / "n.toml")
    assert (network.speed_unit, network.buses[0].kind, network.buses[0].name) == (
        "Hz",
        "machine",
        "G",
    )


def test_an_unknown_keyword_names_its_key_and_the_choices(tmp_path):
    (tmp_path / "n.toml").write_text(NETWORK.replace("Machine", "motor"))
    with pytest.raises(InputError, match=r"bus #1 kind: .*'machine', 'load' or 'infinite'"):
        read_network(tmp_path / "n.toml")
