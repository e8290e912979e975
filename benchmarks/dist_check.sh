#!/usr/bin/env bash
# Installs a wheel, and the last commit by its git URL, each into a new environment outside the
# checkout. Then trains, scores and reads with each.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$checkout/.venv/bin/python" -m build --outdir "$scratch/dist" "$checkout" > /dev/null

for source in "$scratch"/dist/*.whl "git+file://$checkout"; do
    echo "== $source"
    cd "$(mktemp -d -p "$scratch")"
    "$checkout/.venv/bin/python" -m venv env
    env/bin/pip install --quiet --constraint "$checkout/constraints.txt" "$source"
    test -f env/lib/python*/site-packages/crfocr/py.typed
    env/bin/crfocr --version
    env/bin/crfocr train --config english --set training.epochs=2
    env/bin/crfocr eval runs/english --json |
        env/bin/python -c 'import json, sys; assert json.load(sys.stdin)["letter_accuracy"] > 0.95'
    env/bin/python -m crfocr.examples
    env/bin/crfocr predict examples/words | tee readings.tsv
    cut -f2 readings.tsv | grep -qx random
done
echo "Both installs work."
