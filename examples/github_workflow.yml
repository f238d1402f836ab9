# Copy this to .github/workflows/, and make `gate` a required check. docs/reference/pull-requests.md explains it.
name: sluicegate
on:
  pull_request:
  push:
    branches: [main] # Plays main once, for all pull requests.

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate: # Give it no `if`: GitHub counts a skipped job as passed.
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # Your app's dependencies.
      - uses: OWNER/sluicegate@COMMIT # Where you keep sluicegate.
        with:
          spec: agent.yaml
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
