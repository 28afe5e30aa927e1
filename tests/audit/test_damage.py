import dataclasses

import numpy as np
import pytest
import soxr

from aai_jax.data.recording import Recording
from aai_jax.errors import InputError
from aai_jax.formats.video import read_video
from aai_jax.inversion.audit import audit, repair
from benchmarks.faults import move_head


def audit_first(speaker, first=None, **changes):
    """The first recording's finding and repaired pieces, once it has been changed."""
    recordings = [first or dataclasses.replace(speaker[0], **changes), *speaker[1:3]]
    finding, *others = audit(recordings)
    assert not any(each.problems for each in others)
    return finding, repair(recordings[:1], [finding])


def spans(finding):
    return [(each.kind, round(each.start, 1), round(each.end, 1)) for each in finding.problems]


def test_black_and_frozen_frames_are_cut_out(speaker):
    frames = speaker[0].frames.copy()
    frames[58] = 0
    frames[140:162] = frames[139]
    finding, pieces = audit_first(speaker, frames=frames)
    assert spans(finding) == [("black", 2.5, 2.5), ("frozen", 6.0, 7.0)]
    for piece, (first, stop) in zip(pieces, [(0, 58), (59, 140), (162, 278)], strict=True):
        np.testing.assert_array_equal(piece.frames, frames[first:stop])
        np.testing.assert_array_equal(piece.audio, speaker[0].cut(first, stop).audio)


@pytest.mark.parametrize("kind", ["black", "frozen", "silent"])
def test_a_recording_that_is_dead_throughout_is_dropped(speaker, kind):
    changes = {
        "black": {"frames": 0 * speaker[0].frames},
        "frozen": {"frames": speaker[0].frames[[7] * 278]},
        "silent": {"audio": np.random.default_rng(0).normal(0, 3e-4, 240_000).astype(np.float32)},
    }
    finding, pieces = audit_first(speaker, **changes[kind])
    assert spans(finding) == [(kind, 0, 12)]
    assert (finding.offset_s, pieces) == (None, [])


def test_a_dropout_is_cut_out_but_quiet_sound_is_not(speaker):
    audio = speaker[0].audio.copy()
    audio[100_000:160_000] = 0
    finding, pieces = audit_first(speaker, audio=audio)
    assert spans(finding) == [("silent", 5, 8)]
    assert sum(piece.seconds for piece in pieces) == pytest.approx(9, abs=0.1)
    assert not audit_first(speaker, audio=speaker[0].audio / 50)[0].problems


def test_a_noise_gate_is_not_a_dropout(speaker):
    open_gate = np.arange(240_000) % 40_000 < 22_000
    assert not audit_first(speaker, audio=speaker[0].audio * open_gate)[0].problems


def test_clipping_is_found_after_resampling_and_the_recording_is_kept(speaker):
    clipped = np.clip(6 * soxr.resample(speaker[0].audio, 20000, 48000), -1, 1)
    finding, (piece,) = audit_first(speaker, audio=soxr.resample(clipped, 48000, 20000) / 2)
    assert spans(finding) == [("clipped", 0, 12)]
    assert piece.frames is speaker[0].frames


@pytest.mark.parametrize(("pose", "at"), [((2, -1, 0), 0), ((-3.4, 2.3, 13), 0), ((0, 1.5, -2), 7)])
def test_the_head_is_put_back(speaker, pose, at):
    moved = move_head(speaker[0], *pose, at)
    before = moved.frames.copy()
    finding, (piece,) = audit_first(speaker, moved)
    (move,) = finding.head
    np.testing.assert_allclose(dataclasses.astuple(move), (at, 12, *pose), atol=0.25)
    assert finding.offset_s == 0
    inside = np.s_[:, 10:-10, 10:-10]
    errors = [
        np.std(x[inside] - speaker[0].frames[inside].astype(float)) for x in (piece.frames, before)
    ]
    assert errors[0] < errors[1] / 4
    np.testing.assert_array_equal(moved.frames, before)


def test_poses_are_in_the_recordings_own_pixels(speaker):
    large = [dataclasses.replace(r, frames=r.frames.repeat(2, 1).repeat(2, 2)) for r in speaker[:3]]
    (move,) = audit_first(large, move_head(large[0], 5, -3))[0].head
    np.testing.assert_allclose((move.right, move.down, move.degrees), (5, -3, 0), atol=0.3)


def test_another_anatomy_or_size_is_flagged_and_kept(speaker):
    for frames in (speaker[0].frames[:, :, ::-1], speaker[0].frames[:, 4:]):
        finding, (piece,) = audit_first(speaker, frames=frames)
        assert spans(finding) == [("other_speaker", 0, 12)]
        assert piece.frames is frames


def test_tells_real_speakers_apart(reference_data):
    videos = sorted((reference_data / "rtmri/usc_timit_traced").glob("*.avi"))
    sound = np.zeros(100_000, np.float32)
    recordings = [Recording(path.stem, sound, read_video(path).frames, 23.18) for path in videos]
    usual = [
        finding.name[:2]
        for finding in audit(recordings)
        if "other_speaker" not in [problem.kind for problem in finding.problems]
    ]
    assert len(usual) == 5
    assert len(set(usual)) == 1


def test_tiny_recordings_and_images_are_left_alone(speaker):
    first = speaker[0]
    for recordings in (
        [],
        [first.cut(50, 51)],
        [first.cut(50, 53)],
        [dataclasses.replace(first, frames=first.frames[:, 30:34, 30:35])],
        [first, first.cut(50, 51, "one frame")],
    ):
        assert repair(recordings, audit(recordings)) == recordings
    assert (
        audit([dataclasses.replace(first, audio=first.audio[:0])])[0].problems[0].kind == "silent"
    )
    with pytest.raises(InputError, match="two recordings are named"):
        audit([first, first.cut(0, 9)])
