"""Each front end beside its usual peer: `python -m benchmarks.features [--encoder NAME]`."""

import argparse
import time

import numpy as np
import soxr

from aai_jax import features, phantom
from aai_jax.features.pitch import import_pysptk
from benchmarks.timing import best_time, hardware, once, print_table

RATE = 20_000
HEADER = ["Work", "Ours, x real time", "Peer", "Peer, x real time", "Ratio"]


def sptk_mgc_lsp(audio: np.ndarray) -> np.ndarray:
    """The paper's features of 20 kHz sound, frame by frame through pysptk."""
    pysptk = import_pysptk()
    padded = np.pad(audio.astype(np.float64) * 32768, 512)
    rows = []
    for centre in range(0, len(audio), 863):
        frame = padded[centre : centre + 1024] * pysptk.blackman(1024)
        cepstrum = pysptk.mgcep(frame, 24, 0.42, -1 / 3, etype=1, eps=1e-8, otype=4)
        rows.append(pysptk.lpc2lsp(cepstrum, numsp=1024, maxiter=8, eps=1e-8, otype=0))
    return np.array(rows)


def row(work: str, ours: float, peer: str, theirs: float) -> list[object]:
    return [work, ours, peer, theirs, ours / theirs]


def spectral_rows(speech: np.ndarray) -> list[list[object]]:
    from transformers import audio_utils

    first_call = once(lambda: features.mgc_lsp(speech, RATE))
    print(f"The first call of mgc_lsp, with compilation, takes {first_call:.2f} s.")
    sptk = 3 / best_time(lambda: sptk_mgc_lsp(speech[: 3 * RATE]))
    window = audio_utils.window_function(512)
    filters = audio_utils.mel_filter_bank(257, 64, 50, 7500, RATE)
    mel = 30 / best_time(
        lambda: audio_utils.spectrogram(
            speech, window, 512, 200, power=2, mel_filters=filters, log_mel="log"
        )
    )
    rows = []
    for front_end, peer, theirs in (
        (features.mgc_lsp, "pysptk", sptk),
        (features.log_mel, "transformers", mel),
    ):
        for seconds in (3, 30, 2400):
            audio = np.resize(speech, seconds * RATE)
            ours = seconds / best_time(lambda f=front_end, audio=audio: f(audio, RATE), 0.3)
            rows.append(row(f"{front_end.__name__}, {seconds} s", ours, peer, theirs))
    return rows


def encoder_rows(speech: np.ndarray, name: str, layer: int) -> list[list[object]]:
    import torch
    import transformers

    from aai_jax.features import encoders

    start = time.perf_counter()
    encoder = encoders.load(name, layer)
    encoder(speech[:RATE], RATE)
    print(f"Loading and compiling the encoder take {time.perf_counter() - start:.1f} s.")
    ours = 30 / best_time(lambda: encoder(speech, RATE), 2)
    transformers.logging.set_verbosity_error()
    sound = torch.tensor(soxr.resample(speech, RATE, 16000))[None]
    rows = []
    for dtype in (torch.float32, torch.bfloat16):
        model = transformers.AutoModel.from_pretrained(name, num_hidden_layers=layer, dtype=dtype)
        with torch.inference_mode():
            theirs = 30 / best_time(lambda model=model, dtype=dtype: model(sound.to(dtype)), 2)
        rows.append(row(f"encoder to layer {layer}, 30 s", ours, f"transformers, {dtype}", theirs))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", help="a model to time too; it is downloaded if need be")
    parser.add_argument("--layer", type=int, default=6)
    args = parser.parse_args()
    print(hardware())
    speech = phantom.recording(0, 30).audio
    rows = spectral_rows(speech)
    if args.encoder:
        rows += encoder_rows(speech, args.encoder, args.layer)
    print_table(HEADER, rows)


if __name__ == "__main__":
    main()
