# Each target sets up .venv by itself. It needs Python 3.11 or newer.
PYTHON ?= python3
BIN = .venv/bin
ARGS ?= --algo ppo --num-envs 16

.PHONY: run test check agents

run: .venv/installed
	$(BIN)/python train.py $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Trains the agents in checkpoints/ again.
agents: .venv/installed
	mkdir -p checkpoints
	set -e; scratch=$$(mktemp -d); for task in gridworld mountaincar; do for algo in qlearning dqn ppo; do \
		$(BIN)/tabdeep train --env $$task --algo $$algo --out $$scratch/$$task-$$algo; \
		cp $$scratch/$$task-$$algo/agent.safetensors checkpoints/$$task-$$algo.safetensors; \
	done; done; rm -r $$scratch

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,tune,ray]'
	touch $@
