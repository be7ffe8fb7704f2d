import pytest

from edgetwin.errors import InputError
from edgetwin.network import read_network

BUSES = 'bus = [{name = 1, kind = "machine", power = 0.1}, {name = 2, kind = "infinite"}]\n'
UNKNOWN = '{between = [1, 2], a = "unknown"}'


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (BUSES + "line = [{between = [1, 3], a = 1}]", "no bus '3'"),
        (BUSES + "line = [{between = [1, 1], a = 1}]", "to itself"),
        (BUSES + f"line = [{UNKNOWN}, {UNKNOWN}]", "Join them"),
        (BUSES + 'speed_unit = "pu"', "needs `frequency`"),
        (BUSES + "frequncy = 50", "Did you mean 'frequency'"),
        (BUSES.replace("name = 2", "name = 1"), "two buses are named"),
        (BUSES.replace(", power = 0.1", ""), "needs `power`"),
        (BUSES.replace('"infinite"', '"infinite", angle = "x"'), "takes no columns"),
    ],
)
def test_a_wrong_network_file_is_refused_with_the_reason(tmp_path, text, reason):
    (path := tmp_path / "net.toml").write_text(text)
    with pytest.raises(InputError, match=reason):
        read_network(path)
