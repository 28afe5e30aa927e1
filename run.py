"""aai-jax from a checkout: `python run.py --help`."""

from aai_jax.cli import main

if __name__ == "__main__":
    main()
