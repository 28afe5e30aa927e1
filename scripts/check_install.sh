#!/usr/bin/env bash
# Installs the committed project from a wheel or from a git URL into a clean environment outside
# the checkout, and runs the demo there.
#   scripts/check_install.sh wheel|git [PYTHON]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${2:-python3}" -m venv env
env/bin/pip install --quiet --upgrade setuptools
package="git+file://$checkout"
if [ "$1" = wheel ]; then
  env/bin/pip wheel --quiet --no-deps --wheel-dir dist "$package"
  package=$(echo dist/*.whl)
fi
env/bin/pip install --quiet "$package"

env/bin/python -c 'import importlib.util, sys; sys.exit(bool(importlib.util.find_spec("configs")))'
env/bin/aai-jax --config=demo
env/bin/aai-jax features runs/demo/prediction.mp4 --out=features
env/bin/aai-jax phantom --out=corpus.zip --recordings=5 --seconds=4
env/bin/aai-jax --config=ridge --config.data.path=corpus.zip
env/bin/python -c 'import jax, sys; print("Ran on Python", sys.version.split()[0], "and JAX", jax.__version__)'
