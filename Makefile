PYTHON ?= python3
BIN := .venv/bin
# A folder with the reference data that may not be shipped. Tests that need it skip without it.
export CRFOCR_REFERENCE_DATA ?= $(abspath ../shared/data)

.PHONY: install demo test lint bench dist-check docs

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/crfocr train --config english --out runs/demo --resume
	$(BIN)/crfocr eval runs/demo
	$(BIN)/python -m crfocr.examples
	$(BIN)/crfocr predict examples/words --checkpoint runs/demo
	$(BIN)/crfocr extract examples/claims/form.yaml examples/claims/scans.pdf \
		--format text --out examples/claims.xlsx --force

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python benchmarks/start_up.py
	$(BIN)/python benchmarks/forms.py speed
	$(BIN)/python benchmarks/chain.py
	$(BIN)/python benchmarks/linear.py
	$(BIN)/python benchmarks/new_words.py english
	$(BIN)/python benchmarks/language.py speed

dist-check: install
	bash benchmarks/dist_check.sh

docs: install
	$(BIN)/python docs/config_page.py > docs/config.md
