# Checks that the `cuda` feature builds. No GPU runs it.
name: CUDA build

on:
  push:
    branches: [main]
  pull_request:
    paths: ["Cargo.*", "engine/Cargo.toml", "engine/src/compute.rs", ".github/workflows/cuda.yml"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            target
          key: cuda-${{ hashFiles('Cargo.lock', 'Cargo.toml') }}
      - run: cargo build --release --locked --package driftwise --features cuda
