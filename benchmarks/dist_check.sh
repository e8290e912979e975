#!/usr/bin/env bash
# Installs a wheel, and the last commit by its git URL, each into a new environment outside the
# checkout. Then trains, scores and reads with each. Last comes the reading-only install.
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

echo "== for reading only"
cd "$(mktemp -d -p "$scratch")"
"$checkout/.venv/bin/python" -m venv env
env/bin/pip install --quiet --requirement "$checkout/requirements-reading.txt"
env/bin/pip install --quiet --no-deps "$scratch"/dist/*.whl
megabytes=$(du -sm env | cut -f1)
echo "$megabytes MB"
test "$megabytes" -lt 300
if env/bin/python -c 'import torch' 2> /dev/null; then exit 1; fi
env/bin/crfocr predict "$checkout/tests/fixtures/code.jpg" | cut -f2 | grep -q 2027
if env/bin/crfocr train --config english 2> message.txt; then exit 1; fi
cat message.txt
grep -q 'pip install' message.txt
test "$(wc -l < message.txt)" -eq 1
echo "All three installs work."
