"""One training loop for every model: `loop` is pure, `driver` runs it from the host."""
