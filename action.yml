# SPDX-License-Identifier: GPL-2.0-or-later
name: qhca
description: Run a command in guests that have an emulated RDMA card.

inputs:
  run:
    description: >-
      A bash script, run as root in each guest. Without it, and without --on
      in the options, the action only puts qhca on the PATH of later steps.
    default: ""
  share:
    description: The folder in which the script starts, or '' for none.
    default: .
  options:
    description: >-
      More options of `qhca run`. Quotes group words as in a shell, but nothing
      is expanded.
    default: ""

outputs:
  accelerator:
    description: What runs the guests, kvm or tcg (QEMU's emulation).
    value: ${{ steps.accelerate.outputs.accelerator }}
  python-path:
    description: The folder for PYTHONPATH that has the package qhca and its pytest plugin.
    value: ${{ steps.unpack.outputs.python-path }}

# Inputs reach the steps only through the environment, and so stay text.
runs:
  using: composite
  steps:
    - name: Name this version of qhca
      id: source
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/scripts/github_action.py" identify

    - name: Restore the archive
      id: cache
      uses: actions/cache/restore@v5
      with:
        key: ${{ steps.source.outputs.key }}
        path: ${{ steps.source.outputs.archive }}

    - name: Build the archive
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/scripts/github_action.py" build

    # At once, so that a failing command does not cost the next job a build.
    - name: Save the archive
      if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        key: ${{ steps.source.outputs.key }}
        path: ${{ steps.source.outputs.archive }}

    - name: Unpack the archive
      id: unpack
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/scripts/github_action.py" unpack

    - name: Choose the accelerator
      id: accelerate
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/scripts/github_action.py" accelerate

    - name: Run the command
      if: inputs.run != '' || inputs.options != ''
      shell: bash
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_SHARE: ${{ inputs.share }}
        INPUT_OPTIONS: ${{ inputs.options }}
      run: python3 "$GITHUB_ACTION_PATH/scripts/github_action.py" run
