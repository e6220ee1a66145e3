PYTHON ?= python3
DEMO_MODEL = HuggingFaceTB/SmolLM2-135M-Instruct

# The test environment is installed uncompiled. Without this, each process would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test test-servers bench constraints prebuilt verify-prebuilt

# MC² beside the random baseline. The split is generated and its selections are prebuilt, so it
# needs no data file and no helper model.
demo: .venv-demo/installed
	.venv-demo/bin/mc2 run --tasks mc2_scan_add_jump,mc2_scan_add_jump_random --limit 15 \
		--metadata mc2_mode=likelihood --apply_chat_template \
		--model hf --model_args pretrained=$(DEMO_MODEL),dtype=float32 --device cpu \
		--output_path results/demo --log_samples
	.venv-demo/bin/mc2 report results/demo --metric gold_bits_per_byte

test: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports
	OMP_NUM_THREADS=1 .venv-test/bin/pytest --numprocesses 2 --dist loadfile

# The tests that are not marked slow.
quick: .venv-test/installed
	OMP_NUM_THREADS=1 .venv-test/bin/pytest --numprocesses 2 --dist loadfile -m "not slow"

# The manual's recipes against real llama.cpp and Ollama, which micromamba installs from conda-forge.
test-servers: .venv-test/installed .servers/llama.cpp .servers/ollama
	PATH="$(CURDIR)/.servers/llama.cpp/bin:$(CURDIR)/.servers/ollama/bin:$$PATH" \
		OMP_NUM_THREADS=1 .venv-test/bin/pytest tests/real_servers

.servers/%:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --override-channels --channel conda-forge "$*=*=cpu*"

# Pins whatever pyproject.toml needs, for every supported Python and system. Existing pins stay,
# unless you give UPGRADE=--upgrade.
constraints:
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/pip install --quiet --upgrade uv
	.venv-uv/bin/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 $(UPGRADE) \
		--quiet --no-annotate --custom-compile-command "make constraints" --output-file constraints.txt

# Both take hours. SPLITS names some only.
prebuilt: .venv-test/installed
	.venv-test/bin/python -m scripts.prebuild $(SPLITS)

verify-prebuilt: .venv-test/installed
	.venv-test/bin/python -m scripts.prebuild --verify $(SPLITS)

# Run it on an idle machine. PARTS chooses among the benchmarks: see docs/performance.md.
bench: .venv-test/installed
	.venv-test/bin/python -u -m perf $(PARTS)

.venv-test/installed: EXTRAS = [dev,benepar]
.venv-test/installed: PIP_FLAGS = --no-compile
.venv-%/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --upgrade pip
	$(@D)/bin/pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable ".$(EXTRAS)"
	touch $@
