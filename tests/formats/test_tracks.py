import logging

import av
import numpy as np
import pytest
import scipy.io

from aai_jax.data.channels import choices_in
from aai_jax.errors import InputError
from aai_jax.formats.audio import write_wav
from aai_jax.formats.corpus import find_corpus
from aai_jax.formats.tracks.corpus import read_tracks
from tests.media import ramp, save_take, save_video, tone
from tests.track_files import curve, save_est, save_mview, save_pos, save_table, save_txy

SECOND = np.arange(100) / 100


def read(path, channels="", **settings):
    return read_tracks(find_corpus(path, target="tracks"), choices_in(channels), **settings)


def read_one(path, **settings):
    (recording,), skipped = read(path, **settings)
    assert not skipped
    return recording


def names(recording):
    return [channel.name for channel in recording.channels]


@pytest.mark.parametrize(
    ("rate", "decimals"),
    [(200, 3), (100, 2), (46.36, 5), (23.18, 2), (65040 / 781, 3), (400, 3), (1250, 4)],
)
def test_rounded_times_give_one_rate_and_every_row_its_own_frame(tmp_path, rate, decimals):
    counts = [round(seconds * rate) for seconds in (1.3, 7.1, 2.9)]
    for index, count in enumerate(counts):
        save_table(tmp_path / f"s{index}.csv", np.arange(count) / rate, decimals=decimals)
    recordings, _ = read(tmp_path)
    (found,) = {each.frame_rate for each in recordings}
    assert found == (pytest.approx(rate, rel=5e-5) if rate == 65040 / 781 else rate)
    for each, count in zip(recordings, counts, strict=True):
        each.check()
        np.testing.assert_array_equal(each.frames, curve(np.arange(count) / rate).astype("f4"))


def test_a_late_start_and_lost_rows_are_gaps(tmp_path):
    kept = np.r_[20:50, 51:70, 80:100]
    expected = np.full((100, 2), np.nan, "f4")
    expected[kept] = curve(SECOND[kept])
    recording = read_one(save_table(tmp_path / "a.csv", SECOND[kept]))
    np.testing.assert_array_equal(recording.frames, expected)


@pytest.mark.parametrize("jitter", [0, 0.2])
def test_rows_between_frames_are_interpolated_but_not_across_a_gap(tmp_path, jitter):
    times = 0.3071 + (np.arange(120) + np.random.default_rng(0).uniform(-1, 1, 120) * jitter) / 60
    recording = read_one(save_table(tmp_path / "a.csv", np.delete(times, range(50, 60))))
    clock = np.arange(len(recording.frames)) / recording.frame_rate
    is_gap = (clock < times[0] - 1e-3) | ((clock > times[49] + 1e-3) & (clock < times[60] - 1e-3))
    is_measured = ((clock >= times[0]) & (clock <= times[49])) | (clock >= times[60])
    assert recording.frame_rate == pytest.approx(60, rel=0.002)
    assert np.isnan(recording.frames[is_gap]).all()
    np.testing.assert_allclose(recording.frames[is_measured], curve(clock[is_measured]), atol=0.02)


@pytest.mark.parametrize("heading", ["time (ms)", "Time [ms]", "time_ms", "t/msec"])
def test_times_are_in_ms_if_the_header_says_so(tmp_path, heading):
    path = save_table(tmp_path / "a.csv", 1000 * SECOND, curve(SECOND), f"{heading},a,b", 0, 1)
    assert read_one(path).frame_rate == 100


@pytest.mark.parametrize(
    ("times", "header", "cause"),
    [
        (3000 * SECOND, "time,a", r"run to 2970, but its sound lasts 3.00 s.*time \(ms\)"),
        (1.5 * SECOND, "time,a", "sound lasts 3.00 s, but its tracks last 1.50 s"),
        (6 * SECOND, "time,a", "sound lasts 3.00 s, but its tracks last 6.00 s"),
        (3 * SECOND, "time (frames),a", "must be in s or ms"),
        (3 * SECOND, "when,a", "no column named time"),
        (3 * SECOND, "time,frame", "no column of numbers"),
        (3 * SECOND[:1], "time,a", "fewer than two rows"),
        (3 * SECOND[:0], "time,a", "fewer than two rows"),
        (3 * SECOND.round(1), "time,a", "line 3: an earlier row has the same time"),
    ],
)
def test_wrong_times_are_refused_with_the_cause(tmp_path, times, header, cause):
    with pytest.raises(InputError, match=cause):
        read(save_table(tmp_path / "a.csv", times, header=header, seconds=3))


def test_the_longer_of_sound_and_tracks_is_cut(tmp_path):
    for name, seconds in {"a": 4.45, "b": 3.6, "c": 4.0, "d": 12.0}.items():
        save_table(tmp_path / f"{name}.csv", np.arange(400) / 100, seconds=seconds)
    recordings, [(name, reason)] = read(tmp_path)
    lengths = [(len(each.frames), len(each.audio)) for each in recordings]
    assert lengths == [(400, 80_000), (360, 72_000), (400, 80_000)]
    assert name == "d" and "lasts 12.00 s" in reason


def test_files_of_different_rates_need_a_rate_to_be_given(tmp_path):
    save_table(tmp_path / "a.csv", SECOND)
    save_table(tmp_path / "b.csv", np.arange(200) / 200)
    with pytest.raises(InputError, match=r"mixes rates \(a has 100 Hz, b 200 Hz\)"):
        read(tmp_path)
    (a, b), _ = read(tmp_path, frame_rate=100.0)
    np.testing.assert_array_equal(a.frames, b.frames)


def test_units_come_from_the_header_or_the_setting(tmp_path):
    path = save_table(tmp_path / "a.csv", SECOND, header="time (s),TT_x (mm),TT_y [mm],velum")
    assert read_one(path).channels == (("TT_x", "mm"), ("TT_y", "mm"), ("velum", ""))
    assert read_one(path, channels="velum", unit="cm").channels == (("velum", "cm"),)
    with pytest.raises(InputError, match="unit is cm, but the data has TT_x in mm"):
        read(path, unit="cm")
    save_table(tmp_path / "b.csv", SECOND, header="time,TT_x (cm),TT_y [mm],velum")
    with pytest.raises(InputError, match="a has TT_x in mm, but b has it in cm"):
        read(tmp_path)


def test_text_and_empty_columns_are_left_out_and_infinity_is_a_gap(tmp_path, caplog):
    rows = [[value, "rest", "", "nan"] for value in ["inf", "-Inf", "", 1e300, *range(96)]]
    path = save_table(tmp_path / "a.csv", SECOND, rows, "time,a,note,empty,lost")
    with caplog.at_level(logging.INFO, "aai_jax"):
        recording = read_one(path)
    np.testing.assert_array_equal(recording.frames[:, 0], [np.nan] * 4 + [*range(96)])
    assert names(recording) == ["a"] and "Not used: empty, lost, note" in caplog.text
    with pytest.raises(InputError, match="no channel lost has values; the tracks hold a"):
        read(path, channels="lost")
    rows[50][0] = "4..5"
    with pytest.raises(InputError, match=r"line 52: column a: '4\.\.5' is not a number"):
        read(save_table(path, SECOND, rows, "time,a,note,empty,lost"))


def test_a_unit_in_the_cells_does_not_turn_a_channel_into_text(tmp_path):
    path = save_table(tmp_path / "a.csv", SECOND, [["2.5 mm", 1]] * 100)
    with pytest.raises(InputError, match=r"line 2: column tt x: '2\.5 mm' is not a number"):
        read(path)


def test_columns_are_matched_by_name(tmp_path):
    values = curve(SECOND).astype("f4")
    save_table(tmp_path / "a.csv", SECOND, values)
    save_table(tmp_path / "b.csv", SECOND[::-1], values[::-1, ::-1], "Time,tt y,TT_X", seconds=1)
    save_table(tmp_path / "c.csv", SECOND, values, "time,TT_x,stray")
    (a, b, c), _ = read(tmp_path)
    assert names(a) == names(b) == names(c) == ["TT_x", "TT_y"]
    np.testing.assert_array_equal([a.frames, b.frames], [values, values])
    np.testing.assert_array_equal(c.frames, values * [1, np.nan])


@pytest.mark.parametrize(
    ("setting", "expected", "columns"),
    [
        ("lips, tt", ["lips", "TT_x", "TT_y"], [3, 0, 1]),
        ("tip=TT,up=TT2_y", ["tip_x", "tip_y", "up"], [0, 1, 2]),
    ],
)
def test_channels_are_chosen_and_named(tmp_path, setting, expected, columns):
    path = save_table(tmp_path / "a.csv", SECOND, header="time,TT_x,TT_y,TT2_y,lips")
    recording = read_one(path, channels=setting)
    assert names(recording) == expected
    np.testing.assert_allclose(recording.frames, curve(SECOND, 4)[:, columns], atol=1e-6)
    for faulty, cause in {"a=": "takes names", "a=lips,a=TT_x": "same name"}.items():
        with pytest.raises(InputError, match=cause):
            read(path, channels=faulty)


@pytest.mark.parametrize("form", ["semicolons", "utf-16", "spaces", "title"])
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    path = save_table(tmp_path / "a.csv", SECOND)
    expected, text = read_one(path), path.read_text()
    saved = {
        "semicolons": text.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode(),
        "utf-16": text.replace(",", "\t").encode("utf-16"),
        "spaces": text.replace(",", "  ").encode(),
        "title": f"\ufeffSession 1,,\n\n{text},,\n".encode(),
    }
    path.unlink()
    path.with_suffix(".txt").write_bytes(saved[form])
    np.testing.assert_array_equal(read_one(tmp_path).frames, expected.frames)


SHAPES = "time,frame,g1,g2,x1,y1,x2,y2,lip_aperture,velar,vowel,token,phone,word,code_1"


def test_a_table_of_shapes_gives_its_millimetres_and_takes_its_videos_sound(tmp_path):
    save_take(tmp_path / "a.avi")
    save_table(tmp_path / "shapes" / "a.csv", np.arange(25) / 25, header=SHAPES, seconds=0)
    (tmp_path / "wall.csv").write_text("x,y\n1,2\n")
    recording = read_one(tmp_path)
    assert recording.channels == tuple((it, "mm") for it in ("g1", "g2", "lip_aperture", "velar"))
    np.testing.assert_allclose(recording.audio, tone(1), atol=1e-3)


def test_a_table_of_shapes_starts_at_its_videos_first_frame(tmp_path):
    sound = np.linspace(0, 0.9, 24_000, dtype="f")
    save_video(tmp_path / "a.mkv", ramp(25), "ffv1", "gray", range(5, 30), audio=sound)
    save_table(tmp_path / "a.csv", np.arange(25) / 25, header=SHAPES, seconds=0)
    np.testing.assert_allclose(read_one(tmp_path).audio, sound[4000:], atol=1e-3)


def test_a_predicted_table_is_skipped_and_displaces_nothing(tmp_path):
    predicted = save_table(tmp_path / "a.csv", SECOND, header="time,g1,predicted")
    with pytest.raises(InputError, match=r"no tracks that was recorded: a\.csv is a prediction"):
        find_corpus(tmp_path, target="")
    save_table(predicted.with_suffix(".tsv"), SECOND)
    (recording,), skipped = read(tmp_path)
    assert names(recording) == ["TT_x", "TT_y"]
    assert skipped == [("a.csv", "a.csv is a prediction, not a recording")]


def test_mview_holds_its_own_sound_and_phones(tmp_path):
    tip, lip = curve(SECOND, 6), -curve(SECOND[:90], 3)
    labels = [(0, 0.4, "sp"), (0.4, 0.5, "B"), (0.5, 1, "IY1")], [(0, 0.4, "sp"), (0.4, 1, "BE")]
    recording = read_one(
        save_mview(tmp_path / "a.mat", {"TT": tip, "UL": lip}, 100, tone(1), *labels)
    )
    assert recording.channels == tuple(
        (f"{it}_{axis}", "") for it in ("TT", "UL") for axis in "xyz"
    )
    expected = np.hstack([tip[:, :3], np.vstack([lip, np.full((10, 3), np.nan)])])
    np.testing.assert_array_equal(recording.frames, expected.astype("f4"))
    np.testing.assert_array_equal(recording.audio, tone(1))
    assert recording.phones[1:] == ((0.4, 0.5, "B", "BE"), (0.5, 1, "IY1", "BE"))


def test_a_given_rate_replaces_a_wrong_header(tmp_path):
    path = save_mview(tmp_path / "a.mat", {"TT": curve(np.arange(400) / 200)}, 100, tone(2))
    with pytest.raises(InputError, match=r"tracks last 4\.00 s at 100 Hz.*data\.frame_rate"):
        read(path)
    assert read_one(path, frame_rate=200.0).frames.shape == (400, 2)


@pytest.mark.parametrize("order", ["<", ">", "ascii"])
@pytest.mark.parametrize("has_breaks", [True, False])
def test_est_tracks(tmp_path, order, has_breaks):
    times = np.arange(1, 1500) / 500  # The Speech Tools put the first frame one step in.
    present = np.arange(1, 1500) != 7 if has_breaks else None
    save_est(tmp_path / "a.ema", times, curve(times, 4), ["T1_py", "T1_oy", "li_x"], order, present)
    write_wav(tmp_path / "a.wav", tone(3))
    recording = read_one(tmp_path)
    expected = curve(np.arange(1500) / 500, 4)[:, [0, 2, 3]]
    expected[[0, 7] if has_breaks else 0] = np.nan
    assert (recording.frame_rate, names(recording)) == (500, ["T1_py", "li_x", "3"])
    np.testing.assert_allclose(recording.frames, expected, atol=2e-6)
    assert names(read_one(tmp_path, channels="T1,jaw=3")) == ["T1_py", "jaw"]


@pytest.mark.parametrize(("sensors", "stated", "rate"), [(16, 1250, 1250), (12, None, 200)])
def test_carstens_positions(tmp_path, sensors, stated, rate):
    positions = np.zeros((rate, sensors, 3), "f4")
    positions[:, [1, 6]] = curve(np.arange(rate) / rate, 6).reshape(-1, 2, 3)
    save_pos(tmp_path / "a.pos", positions, stated)
    write_wav(tmp_path / "a.wav", tone(1))
    assert names(read_one(tmp_path)) == ["2_x", "2_y", "2_z", "7_x", "7_y", "7_z"]
    tip = read_one(tmp_path, channels="tt=7")
    assert (tip.frame_rate, tip.channels) == (rate, tuple((f"tt_{it}", "mm") for it in "xyz"))
    np.testing.assert_array_equal(tip.frames, positions[:, 6])


def test_microbeam_pellets(tmp_path):
    micrometres = np.tile(1500 * np.arange(-8, 8), (146, 1))
    micrometres[3, 4:6] = micrometres[:, 14:] = 1_000_000
    save_txy(tmp_path / "a.txy", micrometres)
    write_wav(tmp_path / "a.wav", tone(1))
    recording = read_one(tmp_path)
    assert recording.frame_rate == pytest.approx(1e6 / 6866, abs=0.01)
    assert recording.channels[4::9] == (("T1_x", "mm"), ("MNI_y", "mm"))
    np.testing.assert_array_equal(recording.frames[-1], 1.5 * np.arange(-8, 6))
    assert np.argwhere(np.isnan(recording.frames)).tolist() == [[3, 4], [3, 5]]


WRITERS = {
    "mat": lambda path: save_mview(path, {"TT": curve(SECOND, 3)}),
    "ema": lambda path: save_est(path, SECOND, curve(SECOND), "ab"),
    "est": lambda path: save_est(path, SECOND, curve(SECOND), "ab", "ascii"),
    "pos": lambda path: save_pos(path, np.ones((250, 8, 3)), 250),
    "txy": lambda path: save_txy(path, np.ones((146, 16))),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_damaged_file_gives_one_line(tmp_path, suffix):
    path = WRITERS[suffix](tmp_path / f"a.{suffix}")
    write_wav(tmp_path / "a.wav", tone(1))
    whole, noise = path.read_bytes(), np.random.default_rng(0).bytes(1000)
    read_one(path)
    for content in (b"", noise, whole[:30], whole[:140], whole[:-25]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=rf"^[^\n]*a\.{suffix}[^\n]*$"):
            read(path)


def test_real_haskins(reference_data):
    path = reference_data / "tracks/formats/F01_B01_S01_R01_N.mat"
    recording, entries = read_one(path), scipy.io.loadmat(path)[path.stem][0]
    assert (recording.frame_rate, names(recording)[6]) == (100, "TT_x")
    np.testing.assert_array_equal(recording.frames[:, 6:9], entries[3]["SIGNAL"][:261, :3])
    # The lips are nearest in the /b/ of "birch" or the /p/ of "planks", or the /m/ of "smooth".
    lips = read_one(path, channels="UL_z,LL_z").frames
    closed = np.argmin(lips[:, 0] - lips[:, 1]) / 100
    assert next(it.label for it in recording.phones if it.end > closed) in ("B", "P", "M")


def test_real_carstens(reference_data):
    path = reference_data / "tracks/formats/0023.pos"
    assert len(read_one(path).channels) == 27
    recording = read_one(path, channels="upper=8_z,lower=9_z")
    with av.open(path.with_suffix(".wav")) as sound:
        assert recording.seconds == pytest.approx(sound.duration / 1e6, abs=0.004)
    assert 8 < np.subtract(*recording.frames.T).min() < np.subtract(*recording.frames.T).max() < 35


def test_real_microbeam(reference_data):
    path = reference_data / "tracks/formats/jw11_tp005.txy"
    rows = np.loadtxt(path)[:, 1:]
    expected = np.where(rows == 1e6, np.nan, rows / 1000).astype("f4")
    np.testing.assert_array_equal(read_one(path).frames, expected)


@pytest.mark.parametrize(("folder", "rate"), [("tracks/mngu0", 200), ("voices/w02", 46.36)])
def test_real_tables(reference_data, folder, rate):
    recordings, skipped = read(reference_data / folder)
    assert not skipped and {each.frame_rate for each in recordings} == {rate}
    for each in recordings:
        rows = np.loadtxt(reference_data / folder / f"{each.name}.csv", delimiter=",", skiprows=1)
        assert len(rows) - len(each.frames) <= 2
        np.testing.assert_array_equal(each.frames, rows[: len(each.frames), 1:].astype("f4"))
