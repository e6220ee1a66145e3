PYTHON ?= python3
DEMO_MODEL = HuggingFaceTB/SmolLM2-360M-Instruct
# bfloat16 is twice as fast where the processor has it, and many times slower elsewhere.
DEMO_DTYPE = "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") else "float32"
DEMO_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ask_torch = $$(.venv-demo/bin/python -c 'import torch; print($(1))')

.PHONY: demo test bench

# MC² beside the random baseline. It needs no data file.
demo: .venv-demo/installed
	.venv-demo/bin/lm_eval --include_path task_configs \
		--tasks mc2_scan_add_jump,mc2_scan_add_jump_random --limit 48 \
		--model hf --model_args pretrained=$(DEMO_MODEL),dtype=$(call ask_torch,$(DEMO_DTYPE)) \
		--device $(call ask_torch,$(DEMO_DEVICE)) --batch_size 16 \
		--output_path results/demo --log_samples
	.venv-demo/bin/mc2 report results/demo

test: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports
	OMP_NUM_THREADS=1 .venv-test/bin/pytest --numprocesses 2 --dist loadfile

# Run it on an idle machine. PARTS chooses among the benchmarks: see docs/performance.md.
bench: .venv-test/installed
	.venv-test/bin/python -u -m perf $(PARTS)

.venv-test/installed: EXTRAS = [dev,benepar]
.venv-%/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --constraint constraints.txt --editable ".$(EXTRAS)"
	touch $@
