"""The tongue model, with the second paper's networks to compare it with."""

from ml_collections import ConfigDict


def tongue() -> ConfigDict:
    """Two numbers for a tongue shape. docs/tongue.md explains each choice."""
    return ConfigDict(
        {
            "task": "tongue",
            "seed": 0,  # Decides the split as well.
            "data": {
                "path": "phantom",  # Or a table, a file of contours, a manifest or a folder.
                "speaker": "",
                "include": "",  # A glob over the files of a folder or a manifest.
                "columns": "",  # Roles for columns of other names: "vowel=target,contour=image".
                "parts": "",  # DeepLabCut's parts, or AAA's spline, if not named as a tongue.
                "wall": "",  # For contours. Without one they are measured on a polar fan.
                "scale": 0.0,  # Millimetres per pixel or other unit; 0: already millimetres.
                "tongue_length": 0.0,  # Instead of a scale: the paper's 175 or 140 mm.
                "tip": "",  # "left" or "right"; empty: the higher end of the contours.
                "lines": 13,  # For contours. A table has as many as it has.
                "vowels_only": True,  # Of a film whose vowels are marked, skip other frames.
                "test_share": 0.5,  # Of the tokens, unless a `split` column decides.
                "split_rule": 2,  # 1 only reproduces the data of the first release's runs.
            },
            "model": {
                "name": "surface",  # Or "tsdr_ae", to deliver the paper's own network.
                "hidden": 32,
                "noise": 0.15,  # These four are `surface.Strengths`.
                "deformation": 0.04,
                "weight_decay": 2e-5,
                "smoothness": 7.5e-4,
                "learning_rate": 1e-2,
            },
            "paper": {
                "structure": (150, 15),  # Step one's hidden layers.
                "deformation_mm": 1.0,
                "dropout": 0.1,
                "learning_rate": 3e-3,
            },
            "loss": {"name": "mse"},  # The delivered model's; or one that a config file registers.
            "train": {
                "max_epochs": 40,  # For each stage; an epoch is 5,000 rows.
                "patience": 5,
                "optimizer": "adam",  # For the delivered model's last stage.
            },
            "compare": {
                "enabled": True,  # False: only the delivered model and PCA.
                "seeds": 3,
            },
        }
    )
