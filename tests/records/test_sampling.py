import numpy as np
import pandas as pd
import pytest

from edgetwin.errors import InputError
from edgetwin.recording import Recording
from edgetwin.records.labelling import label_by_folder, label_by_intervals
from edgetwin.records.sampling import evenly_sampled, gaps, sample_rate


def wave(time, hertz=50):
    return np.sin(2 * np.pi * hertz * time)


def recording(time, values=None, source="r.csv"):
    values = wave(time) if values is None else values
    return Recording(source, pd.DataFrame({"t": time, "v": values, "code": (time >= 0.1) * 3}), "t")


@pytest.mark.parametrize("rate", [1200, 4800, 19_200, 100_000])
def test_resampling_keeps_the_waveform_in_place_and_codes_whole(rate):
    (new,) = evenly_sampled(recording(np.arange(rate // 5) / rate), 5000)
    assert sample_rate(new.time) == 5000
    np.testing.assert_allclose(new.numbers("v"), wave(new.time), atol=2e-3)
    np.testing.assert_array_equal(new.numbers("code"), (new.time >= 0.1) * 3)


def test_a_switching_ripple_is_filtered_and_does_not_alias():
    time = np.arange(20_000) / 100_000
    (new,) = evenly_sampled(recording(time, wave(time) + wave(time, 9_950)), 5000)
    np.testing.assert_allclose(new.numbers("v")[20:-20], wave(new.time)[20:-20], atol=2e-3)


def test_a_gap_splits_the_record_and_a_change_of_rate_does_not():
    time = np.delete(np.arange(1000) / 5000, 400)
    assert [len(part) for part in evenly_sampled(recording(time))] == [400, 599]
    two_rates = np.append(np.arange(500) / 5000, 0.1 + np.arange(100) / 1000)
    assert not gaps(two_rates).size
    (even,) = evenly_sampled(recording(two_rates), 5000)
    np.testing.assert_allclose(even.numbers("v"), wave(even.time), atol=2e-3)


def test_rounded_stamps_are_even_and_too_coarse_ones_are_refused():
    rounded = recording(np.round(np.arange(300) / 30, 3))
    assert sample_rate(rounded.time) == pytest.approx(30, rel=1e-4)
    assert evenly_sampled(rounded, 30)[0].table.equals(rounded.table)
    with pytest.raises(InputError, match="more digits"):
        evenly_sampled(recording(np.round(np.arange(300) / 5000, 3)))


def test_labels_come_from_folders_or_intervals(tmp_path):
    runs = [recording(np.arange(5.0), source=f"{name}/{name[0]}.csv") for name in ("sag", "trip")]
    assert [set(run.table["label"]) for run in label_by_folder(runs)] == [{"sag"}, {"trip"}]
    table = tmp_path / "intervals.csv"
    table.write_text(
        "file,start (ms),end (ms),label\ns,1000,3000,sag\nsag/s.csv,2000,4000,sensor\n"
    )
    first, second = label_by_intervals(runs, table)
    assert list(first.table["label"]) == ["normal", "sag", "sag+sensor", "sensor", "normal"]
    assert set(second.table["label"]) == {"normal"}
    for row, message in (("x,1,2,sag", "no run is named 'x'"), ("t,8,9,sag", "holds no sample")):
        table.write_text(f"file,start,end,label\n{row}\n")
        with pytest.raises(InputError, match=f"line 2 of .*{message}"):
            label_by_intervals(runs, table)
