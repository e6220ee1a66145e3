# Evaluates a small model, and fails on a significant drop from the last passing run on main.
name: evaluate

on:
  workflow_dispatch:
  schedule:
    - cron: "0 3 * * 1"

permissions:
  contents: read

env:
  MODEL: HuggingFaceTB/SmolLM2-135M-Instruct
  TASKS: mc2_cogs,mc2_cogs_random,mc2_cogs_global,mc2_cogs_cover
  LIMIT: 100

jobs:
  evaluate:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: pip install --constraint constraints.txt . && mc2 register

      - name: Cache data, embeddings and models
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/mc2-tasks
            ~/.cache/huggingface
          key: mc2-${{ hashFiles('mc2_tasks/**/*.py', '.github/workflows/evaluate.yml') }}
          restore-keys: mc2-

      # A new task version or other settings start a new baseline, since they cannot be paired.
      - name: Fetch the baseline
        uses: actions/cache/restore@v4
        with:
          path: baseline
          key: baseline-${{ hashFiles('mc2_tasks/core/signature.py', '.github/workflows/evaluate.yml') }}-${{ github.run_id }}
          restore-keys: baseline-${{ hashFiles('mc2_tasks/core/signature.py', '.github/workflows/evaluate.yml') }}-

      - name: Evaluate
        run: >
          lm_eval --tasks "$TASKS" --limit "$LIMIT"
          --model hf --model_args "pretrained=$MODEL,dtype=float32" --device cpu --batch_size 16
          --output_path results --log_samples

      - name: Report and gate
        run: |
          gate=()
          if [ -d baseline ]; then gate=(--baseline baseline --min-drop 0.02); fi
          status=0
          mc2 report results --markdown report.md --html report.html "${gate[@]}" || status=$?
          cat report.md >> "$GITHUB_STEP_SUMMARY"
          exit "$status"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report.html

      - name: Make this run the baseline
        if: github.ref == 'refs/heads/main'
        run: rm -rf baseline && cp -r results baseline
      - uses: actions/cache/save@v4
        if: github.ref == 'refs/heads/main'
        with:
          path: baseline
          key: baseline-${{ hashFiles('mc2_tasks/core/signature.py', '.github/workflows/evaluate.yml') }}-${{ github.run_id }}
