import dataclasses
import json
import shlex
import typing

import numpy as np
import pytest
from scipy.io import wavfile

from aai_jax.formats.audio import write_wav
from aai_jax.formats.video_writing import write_video
from aai_jax.inversion.audit import Finding, Problem
from aai_jax.inversion.audit.findings import Kind
from aai_jax.jobs.check import check
from aai_jax.jobs.inversion.audits import Audit
from aai_jax.jobs.load import load_corpus
from aai_jax.reports.audit_advice import advise, summarise
from benchmarks.faults import delay_sound, lose_frames, move_head

ODD_NAME = "<b>late & $x$"


@pytest.fixture(scope="module")
def corpus(speaker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    recordings = {
        ODD_NAME: delay_sound(speaker[0], 0.4),
        "clean": speaker[1],
        "loud": dataclasses.replace(speaker[2], audio=np.clip(8 * speaker[2].audio, -1, 1)),
        "moved": move_head(speaker[3], 3, 2, 2, at=5),
        "step": lose_frames(speaker[4], 8, 0.43, black=True),
        "stranger": dataclasses.replace(speaker[5], frames=speaker[5].frames[:, :, ::-1]),
    }
    for name, recording in recordings.items():
        write_video(folder / f"{name}.avi", recording.frames, recording.frame_rate)
        write_wav(folder / f"{name}.wav", recording.audio)
    write_video(folder / "mute.avi", speaker[5].frames, speaker[5].frame_rate)
    write_wav(folder / "unseen.wav", speaker[5].audio)
    return folder


@pytest.fixture(scope="module")
def out(cli, corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("check") / "found.json"
    before = {path: path.read_bytes() for path in corpus.iterdir()}
    cli("check", corpus, "--out", out)
    assert {path: path.read_bytes() for path in corpus.iterdir()} == before
    return out


def test_the_json_lists_every_fault(out):
    found = {each["name"]: each for each in json.loads(out.read_text())["recordings"]}
    assert {
        name: [problem.partition(":")[0] for problem in each["problems"]]
        for name, each in found.items()
    } == {
        ODD_NAME: ["offset"],
        "clean": [],
        "loud": ["clipped"],
        "moved": ["head"],
        "step": ["step", "black"],
        "stranger": ["other_speaker"],
        "mute": ["file"],
        "unseen": ["file"],
    }
    assert found[ODD_NAME]["offset_s"] == pytest.approx(0.4, abs=0.03)
    assert found["mute"]["offset_s"] is None
    steps = [segment["offset_s"] for segment in found["step"]["segments"]]
    assert steps == pytest.approx([0, 0.43], abs=0.03)


def test_the_page_pictures_every_fault(out, page):
    page.goto(out.with_suffix(".html").as_uri())
    assert page.locator("tbody tr").count() == 8
    assert ODD_NAME in page.locator("h3").all_inner_texts()
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 6
    assert "Training cannot repair it, and stops" in page.inner_text("dl")
    assert "Training repairs it: it cuts the recording" in page.inner_text("dl")
    assert "--config=inverter" in page.inner_text("#command")
    with page.expect_download() as download:
        page.get_by_role("link", name="PDF").first.click()
    assert download.value.path().read_bytes().startswith(b"%PDF")


def test_prints_a_table(cli, corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cli("check", corpus, "--include=clean")
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split() == ["clean", "12.0", "+0.00", "s", "-"]
    assert "1 recording: no fault found." in lines
    cli("check", corpus, "--include=mute")
    assert "no sound" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["check.html"]


def test_the_command_trains_on_what_was_checked(cli, speaker, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    clip = speaker[0].cut(20, 60)
    write_video(tmp_path / "it's" / "a.avi", clip.frames, clip.frame_rate)
    wavfile.write("it's/a.wav", 20_000, np.stack([0 * clip.audio, clip.audio], axis=1))
    cli("check", "it's", "--channel=2", "--include=a*")
    lines = capsys.readouterr().out.splitlines()
    assert "1 recording: sync could not be checked; no other fault found." in lines
    assert shlex.split(lines[lines.index("To train on this data:") + 1])[1:] == [
        "--config=inverter",
        f"--config.data.path={tmp_path}/it's",
        "--config.data.include=a*",
        "--config.data.channel=2",
        "--config.data.repair=True",
    ]
    assert "silent" in [it.kind for it in check("it's", channel=1)[0].problems]


@pytest.mark.parametrize("kind", typing.get_args(Kind))
def test_every_fault_has_its_advice(kind):
    (advice,) = advise([Finding("a", 0.0, (Problem(kind, 0.0, 1.0, ""),))])
    assert advice.remedy.startswith("Training")


def test_no_repair_is_promised_that_training_would_not_make(reference_data):
    folder = reference_data / "rtmri/usc_timit_m3"
    (advice,) = check(folder).next_step.advice
    assert "would miss it in usctimit_mri_m3_071_075_dn_3" in advice.remedy
    assert not any(each.problems for each in Audit.of(load_corpus(folder), False).findings)


def test_parts_of_one_recording_count_once():
    parts = [Finding(name, 0.0) for name in ("a [0.0-2.5 s]", "a [3.0-4.0 s]", "b")]
    assert summarise(parts) == "2 recordings in 3 parts: no fault found."


def test_advice_names_the_commands_own_flag(cli, speaker, tmp_path, capsys):
    write_video(tmp_path / "a.avi", speaker[0].frames, 30)
    write_wav(tmp_path / "a.wav", speaker[0].audio)
    cli("check", tmp_path, "--out", tmp_path / "found.html")
    assert "give the true rate as --frame_rate" in capsys.readouterr().out


def test_refuses_to_write_over_a_recording(cli, corpus):
    with pytest.raises(SystemExit, match=r"must end in \.json or \.html"):
        cli("check", corpus, "--out", corpus / "clean.wav")
