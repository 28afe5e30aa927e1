"""The largest inputs that are accepted, so that a wrong file is refused before it fills memory."""

MAX_IMAGE_SIDE = 4096
MAX_SECONDS = 4 * 3600
MAX_FILE_BYTES = 4 * 2**30  # One video once decoded, or one member of a zip once unpacked.
