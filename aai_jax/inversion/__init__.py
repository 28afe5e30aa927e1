"""Speech to MRI video: data, networks, training and scoring."""
