# A tag such as v0.1.0 makes a draft release, with an archive and a wheel for each system.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  page:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0
      - run: ./dev page
      - uses: actions/upload-artifact@v4
        with:
          name: page
          path: ~/.cache/driftwise-dev/page

  archive:
    needs: page
    strategy:
      matrix:
        # A wheel needs a glibc as new as the one that it was built with.
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: page
          path: ${{ runner.temp }}/page
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - run: rustup default 1.95.0
      - run: ./dev wheel archives && ./dev release archives
        env:
          DRIFTWISE_EMBED_PAGE: ${{ runner.temp }}/page
      - name: Run the archive's binary
        run: |
          mkdir trial && cd trial
          tar -xzf ../archives/*.tar.gz --strip-components=1
          ./driftwise run --device cpu --limit 200
      - name: Run the wheel
        run: |
          cd trial
          python -m pip install ../archives/*.whl
          python -c 'import driftwise; print(driftwise.run(device="cpu", limit=200))'
        env:
          PYTHONUTF8: "1"
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.os }}
          path: archives

  publish:
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: archive-*
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" ./*.tar.gz ./*.whl --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
