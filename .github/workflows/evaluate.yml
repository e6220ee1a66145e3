# Evaluates a small model in likelihood mode, and
# fails on a significant drop from the last passing run on main.
name: evaluate

on:
  workflow_dispatch:
  schedule:
    - cron: "0 3 * * 1"

permissions:
  contents: read
  actions: read # to fetch the baseline

env:
  MODEL: HuggingFaceTB/SmolLM2-135M-Instruct
  TASKS: mc2_cogs,mc2_cogs_random,mc2_cogs_global,mc2_cogs_cover
  LIMIT: 100
  BASELINE: baseline-1

jobs:
  evaluate:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: python -m pip install --upgrade pip
      - run: pip install --constraint constraints.txt . && mc2 register

      - name: Cache data, embeddings and models
        uses: actions/cache@v5
        with:
          path: |
            ~/.cache/mc2-tasks
            ~/.cache/huggingface
          key: mc2-${{ hashFiles('mc2_tasks/**/*.py', '.github/workflows/evaluate.yml') }}
          restore-keys: mc2-

      # Artifacts last 90 days, and each passing run renews this one. A cache would last only seven.
      # Runs with other settings cannot be paired: change the artifact's name when you change them.
      - name: Fetch the baseline
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=$BASELINE" --jq \
            '[.artifacts[] | select((.expired | not) and .workflow_run.head_branch == "main"
              and .workflow_run.head_repository_id == .workflow_run.repository_id)]
             | max_by(.created_at) | .workflow_run.id // empty')
          if [ -n "$run" ]; then
            gh run download "$run" --name "$BASELINE" --dir baseline
          else
            echo "::warning::There is no baseline, so nothing was gated."
            echo "**There is no baseline, so nothing was gated.**" >> "$GITHUB_STEP_SUMMARY"
          fi

      - name: Evaluate
        run: >
          lm_eval --tasks "$TASKS" --limit "$LIMIT" --metadata mc2_mode=likelihood
          --model hf --model_args "pretrained=$MODEL,dtype=float32" --device cpu
          --output_path results --log_samples

      - name: Report and gate
        run: |
          gate=()
          if [ -d baseline ]; then gate=(--baseline baseline --min-drop 0.01); fi
          status=0
          mc2 report results --markdown report.md --html report.html "${gate[@]}" || status=$?
          cat report.md >> "$GITHUB_STEP_SUMMARY"
          exit "$status"

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            report.html
            results

      - name: Make this run the baseline
        uses: actions/upload-artifact@v7
        if: github.ref == 'refs/heads/main'
        with:
          name: ${{ env.BASELINE }}
          path: results
          retention-days: 90
