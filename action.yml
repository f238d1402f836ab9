name: sluicegate
description: Gates a pull request's prompts, model and app against its base. Passes only if the gate approves.

inputs:
  spec:
    description: A spec with one `agent`, such as agent.yaml.
    default: ""
  arguments:
    description: More flags for `sluicegate gate`. They are split as a shell would, but nothing is expanded.
    default: ""
  reuse:
    description: How old a stored play may be. Empty plays both sides afresh.
    default: 7d
  baseline-interpreter:
    description: A Python with the base's dependencies, for a pull request that changes them.
    default: ""
  working-directory:
    description: Where the command runs.
    default: .
  name:
    description: Tells this gate's comment, cache and page from those of the repository's other gates.
    default: gate
  extras:
    description: sluicegate's extras to install, such as `math,parquet`.
    default: ""
  token:
    description: Fetches the base and writes the comment. The app never gets it.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: 0 approved or nothing differs, 1 blocked, 2 bad input, 3 inconclusive, 4 the work failed.
    value: ${{ steps.gate.outputs.exit-code }}

# No expression stands in a `run`, where its text would become shell code.
# Python's -I keeps the checkout's modules from being imported in place of ours.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - id: install
      name: Install sluicegate
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/sluicegate"
        install=("$RUNNER_TEMP/sluicegate/bin/python" -I -m pip install --quiet --disable-pip-version-check)
        pins="$GITHUB_ACTION_PATH/requirements"
        "${install[@]}" --require-hashes --no-deps -r "$pins/runtime.txt" -r "$pins/build.txt"
        "${install[@]}" --no-build-isolation "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"

    - id: prepare
      name: Fetch the base
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_NAME: ${{ inputs.name }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: '"$RUNNER_TEMP/sluicegate/bin/python" -I -m sluicegate_cli.github prepare'

    - name: Restore earlier plays
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.cached }}
        key: ${{ steps.prepare.outputs.cache-key }}
        restore-keys: ${{ steps.prepare.outputs.restore-keys }}

    - id: gate
      name: Gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_NAME: ${{ inputs.name }}
        INPUT_SPEC: ${{ inputs.spec }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_REUSE: ${{ inputs.reuse }}
        INPUT_BASELINE_INTERPRETER: ${{ inputs.baseline-interpreter }}
        INPUT_BASE: ${{ steps.prepare.outputs.base }}
        INPUT_BASELINE_ONLY: ${{ steps.prepare.outputs.baseline-only }}
      run: '"$RUNNER_TEMP/sluicegate/bin/python" -I -m sluicegate_cli.github gate'

    # Also after a block or a cancellation: the plays are paid for.
    - name: Save the plays
      if: always() && steps.prepare.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.cached }}
        key: ${{ steps.prepare.outputs.cache-key }}

    - id: page
      name: Upload the gate's page
      if: ${{ !cancelled() && steps.prepare.outcome == 'success' }}
      uses: actions/upload-artifact@v6
      with:
        name: sluicegate-${{ inputs.name }}
        path: ${{ steps.prepare.outputs.html }}
        if-no-files-found: ignore
        overwrite: true

    - name: Comment
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      shell: bash
      env:
        INPUT_NAME: ${{ inputs.name }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_PAGE: ${{ steps.page.outputs.artifact-url }}
      run: '"$RUNNER_TEMP/sluicegate/bin/python" -I -m sluicegate_cli.github comment'
