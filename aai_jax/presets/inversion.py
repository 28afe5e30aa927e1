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
            # These two make a sound's format immaterial. The paper's own are 10000 and 1e-8.
            "features": {"name": "mgc_lsp", "top_hz": 7300.0, "floor": 1.0},
            # "auto" is bfloat16 on a CPU that has instructions for it, and otherwise float32.
            "model": {"name": model, "matmul_dtype": "auto"},
            "components": 0,  # Of the image basis that the model predicts; 0: the pixels.
            "loss": {"ssim": 0.0, "cw_ssim": 0.0},  # Weights beside the mean squared error.
            "train": {
                "max_epochs": 100,
                "patience": 5,
                "batch_size": 128,  # Clips.
                "clip_seconds": 0.0,  # 0: a clip is a single frame.
                "learning_rate": 1e-3,
                "epsilon": 1e-7,  # Adam's.
                "weight_decay": 0.0,  # Per epoch, as a multiple of the learning rate.
                "averaging": 0.0,  # Decay of a moving average of the weights.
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
    config.features = ConfigDict({"name": "log_mel", "bands": 32})
    config.model.update(context_seconds=0.7, width=192, depth=8, noise=0.0, members=3)
    config.components = 96
    config.train.update(
        max_epochs=200,
        patience=15,
        batch_size=6,
        clip_seconds=1.25,
        learning_rate=3e-3,
        epsilon=1e-8,  # Gradients of a mean over pixels and members are about Keras's 1e-7.
        weight_decay=14.0,
        averaging=0.999,
    )
    return config


def inverter_ssl() -> ConfigDict:
    """The inverter, also hearing the lower and middle layers of a pretrained speech encoder."""
    config = inverter()
    config.features.update(
        name="encoder", encoder="facebook/wav2vec2-base-960h", layers=(1, 3, 5, 7)
    )
    config.encoder_axes = 128  # How many principal axes of those layers the network hears.
    config.model.noise = 0.3  # They tell frames apart well enough to be learnt by heart.
    return config


def ridge(base: ConfigDict | None = None) -> ConfigDict:
    """Ridge regression on the features of `base`, or else the inverter's. It takes no epochs."""
    config = base or inverter()
    config.model = ConfigDict({"name": "ridge", "context_seconds": 0.2})
    config.train.max_epochs = 0
    return config
