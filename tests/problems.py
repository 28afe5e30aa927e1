"""Training problems from utterances, with no files and no run folder."""

import numpy as np

from aai_jax.inversion import fitting, front_ends, networks
from aai_jax.inversion.constants import Constants, Utterance


def utterance(recording, rows):
    return Utterance(recording, rows, np.ones(len(rows), bool))


def constants_for(config, train):
    return Constants.fit(train, front_ends.MgcLsp(), None, config.components)


def problem(config, constants, train, valid, network=None, **parts):
    shape, rate = constants.target.output_shape, train[0].recording.frame_rate
    network = networks.build(config.model.to_dict(), shape, rate, network)
    return fitting.set_up(config, network, constants, train, valid, **parts)
