"""Speech to MRI: the first paper's recipe, and the inverters that improve on it."""

from ml_collections import ConfigDict


def paper(model: str, speaker: str = "") -> ConfigDict:
    """Csapó (2020): MGC-LSP in, pixels out, Adam on batches of 128 frames."""
    return ConfigDict(
        {
            "task": "inversion",
            "seed": 0,
            "init_from": "",  # A run or an export whose weights this one starts from.
            "data": {
                "path": "",  # Empty: USC-TIMIT in TFDS's manual folder.
                "speaker": speaker,  # A name, a list such as "f1,m1", or "all".
                "leave_out": "",  # Speakers who do not train, though their test texts stay out.
                "train_minutes": 0.0,  # Of each speaker's training split; 0: all of it.
                "include": "",  # A glob over the videos' names.
                "target": "",  # "video" or "tracks". Empty: tracks only where there is no video.
                "channels": "",  # Which tracks, and their names where the files have none.
                "unit": "",  # Of tracks whose files state none, such as "mm".
                "frame_rate": 0.0,  # 0: as the videos' headers say.
                "channel": 0,  # Of the sound, from 1. 0: the one that is speech.
                "tier": "",  # Of TextGrids, with the phones. Empty: as their names say.
                "repair": False,
                "allow_mixed": False,  # Train even if the frames seem to show several speakers.
                "phantom_seconds": 180.0,  # How much to simulate when `path` is "phantom".
                "split_rule": 2,  # Runs of the first release keep rule 1.
            },
            # These two make a sound's format immaterial. The paper's own are 10000 and 1e-8.
            "features": {"name": "mgc_lsp", "top_hz": 7300.0, "floor": 1.0},
            "voices": {"copies": 0},  # Of the training sound, each in other voices.
            # "auto" is bfloat16 on hardware that has instructions for it, and otherwise float32.
            "model": {
                "name": model,
                "matmul_dtype": "auto",
                # Sizes. None is the paper's value for the network; networks/paper.py lists them.
                "width": None,
                "depth": None,  # The FC-DNN's or the LSTM's dense layers.
                "channels": None,  # The CNN's.
                "window": None,  # The LSTM's frames of input.
            },
            "components": 0,  # Of the image basis that the model predicts; 0: the pixels.
            "loss": {
                "name": "mse",  # Or one that a config file registers.
                "ssim": 0.0,  # These two weigh one minus the score, which is added to the loss.
                "cw_ssim": 0.0,
            },
            "train": {
                "max_epochs": 100,
                "patience": 5,
                "folds": 0,  # Of the training split, to decide when to stop if validation is short.
                "batch_size": 128,  # Clips.
                "clip_seconds": 0.0,  # 0: a clip is a single frame.
                "optimizer": "adam",  # Or "sgd", or one that a config file registers.
                "learning_rate": 1e-3,
                "schedule": "constant",  # Or "cosine" or "linear", which reach 0 at `max_epochs`.
                "warmup_epochs": 0.0,
                "clip_norm": 0.0,  # The largest global norm of the gradients; 0: no limit.
                "epsilon": 1e-7,  # Adam's.
                "weight_decay": 0.0,  # Adam's. Per epoch, as a multiple of the learning rate.
                "averaging": 0.0,  # Decay of a moving average of the weights.
            },
            "shapes": {  # With a wall, a run also scores its tongue shapes in millimetres.
                "wall": "",  # For several speakers, a folder with a NAME.csv for each.
                "mm_per_pixel": 0.0,
                "tongue_run": "",
                "learn": True,  # False: trace the predicted frames, and train no model of measures.
            },
        }
    )


def inverter() -> ConfigDict:
    """Log-mel in, coefficients of an image basis out, on a corpus that is repaired first."""
    config = paper("inverter")
    config.data.repair = True
    config.features = ConfigDict({"name": "log_mel", "bands": 32})
    config.voices.copies = 4
    config.model.update(context_seconds=0.7, width=192, depth=8, noise=0.0, members=3)
    del config.model["channels"], config.model["window"]
    config.components = 96
    config.train.update(
        max_epochs=200,
        patience=15,
        folds=3,
        batch_size=6,
        clip_seconds=1.25,
        learning_rate=3e-3,
        epsilon=1e-8,  # Gradients of a mean over pixels and members are about Keras's 1e-7.
        weight_decay=14.0,
        averaging=0.999,
    )
    return config


def inverter_ssl() -> ConfigDict:
    """The inverter, also given the lower and middle layers of a pretrained speech encoder."""
    config = inverter()
    config.features.update(
        name="encoder", encoder="facebook/wav2vec2-base-960h", layers=(1, 3, 5, 7)
    )
    config.encoder_axes = 128  # How many principal axes of those layers the network is given.
    config.model.noise = 0.3  # They tell frames apart well enough to be learnt by heart.
    return config


def ridge(base: ConfigDict | None = None) -> ConfigDict:
    """Ridge regression on the features of `base`, or else the inverter's. It takes no epochs."""
    config = base or inverter()
    config.model = ConfigDict({"name": "ridge", "context_seconds": 0.2})
    config.train.max_epochs = config.voices.copies = 0
    return config
