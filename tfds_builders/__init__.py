"""Importing this package registers the builders with TFDS. None of them needs TensorFlow."""

from tfds_builders.rtmri_folder import RtmriFolder, RtmriRecordings
from tfds_builders.usc_timit import UscTimit
from tfds_builders.xray_tongue import XrayTongue

__all__ = ["RtmriFolder", "RtmriRecordings", "UscTimit", "XrayTongue"]
