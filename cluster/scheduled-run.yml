# Copy this to .github/workflows/ and set the repository variables AWS_ROLE, AWS_REGION and RESULTS
# (an s3:// URL). Store the baseline once: raysim run multi-attempt --out "$RESULTS/baseline"
name: Scheduled run

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

concurrency: scheduled-run

env:
  STUDY: multi-attempt
  BASELINE: ${{ vars.RESULTS }}/baseline
  # A job that is started again keeps its id, and so resumes its run.
  RUN: ${{ vars.RESULTS }}/runs/${{ github.run_id }}

defaults:
  run:
    shell: bash

jobs:
  run:
    runs-on: ubuntu-latest
    # The role's keys last an hour.
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install .
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}

      - name: Check the baseline
        run: raysim status "$BASELINE"
      - name: Run the study
        run: raysim run "$STUDY" --out "$RUN" --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Write the results
        run: |
          mkdir results
          raysim summary "$RUN" --format csv > results/summary.csv
          raysim report "$RUN" --out results/report.html
      - name: Publish the results
        uses: actions/upload-artifact@v5
        with:
          name: results
          path: results
          overwrite: true
      # This comes last, so that a run that differs is published too.
      - name: Compare with the baseline
        run: |
          printf '\n## Differences from the baseline\n\n' >> "$GITHUB_STEP_SUMMARY"
          raysim diff "$BASELINE" "$RUN" --format markdown 2>&1 | tee -a "$GITHUB_STEP_SUMMARY"
