"""Speech to MRI: the first paper's recipe, and the inverters that improve on it."""

from ml_collections import ConfigDict


def paper(model: str, speaker: str = "") -> ConfigDict:
    """Csapó (2020): MGC-LSP in, pixels out, Adam on batches of 128 frames."""
    return ConfigDict(
        {
            "task": "inversion",
            "seed": 0,
            "data": {
                "path": "",  # Empty: USC-TIMIT in TFDS's manual folder.
                "speaker": speaker,
                "include": "",  # A glob over the videos' names.
                "frame_rate": 0.0,  # 0: as the videos' headers say.
                "repair": False,
                "allow_mixed": False,  # Train even if the frames seem to show several speakers.
                "phantom_seconds": 180.0,  # How much to simulate when `path` is "phantom".
            },
            "features": {"name": "mgc_lsp"},
            # "auto" is bfloat16 on a CPU that has instructions for it, and otherwise float32.
            "model": {"name": model, "matmul_dtype": "auto"},
            "components": 0,  # Of the image basis that the model predicts; 0: the pixels.
            "loss": {"ssim": 0.0, "cw_ssim": 0.0},  # Weights beside the mean squared error.
            "train": {
                "max_epochs": 100,
                "patience": 5,
                "batch_size": 128,  # Frames.
                "clip_seconds": 0.0,  # Of consecutive frames within a batch; 0: single frames.
                "learning_rate": 1e-3,
                "weight_decay": 0.0,
                "averaging": 0.0,
            },
            "shapes": {  # With a wall, a run also scores its tongue shapes in millimetres.
                "wall": "",
                "mm_per_pixel": 0.0,
                "tongue_run": "",
            },
        }
    )


def inverter() -> ConfigDict:
    """Log-mel in, coefficients of an image basis out, on a corpus that is repaired first."""
    config = paper("inverter")
    config.data.repair = True
    config.features = ConfigDict({"name": "log_mel", "bands": 40})
    config.model = ConfigDict(
        {"name": "inverter", "context_seconds": 0.35, "width": 128, "depth": 4, "dropout": 0.25}
    )
    config.components = 48
    config.train.update(
        batch_size=384, clip_seconds=1.5, learning_rate=2e-3, weight_decay=1.0, averaging=0.99
    )
    return config
