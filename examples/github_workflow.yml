# Copy this to .github/workflows/. The check passes only if the gate approves.
name: model gate
on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "git+$REPOSITORY"
        env:
          REPOSITORY: ${{ vars.SLUICEGATE_REPOSITORY }}  # Your copy of sluicegate, as URL@COMMIT
      - name: Gate
        run: sluicegate gate examples/gate_models.yaml --markdown "$GITHUB_STEP_SUMMARY" --junit gate.xml
        env:
          # Without these two, the gate runs inside this job.
          SLUICEGATE_URL: ${{ vars.SLUICEGATE_URL }}
          SLUICEGATE_API_KEY: ${{ secrets.SLUICEGATE_API_KEY }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate
          path: gate.xml
