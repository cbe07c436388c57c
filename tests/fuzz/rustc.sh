#!/usr/bin/env bash
# Wraps rustc under cargo-fuzz, which would instrument and optimise every crate alike.
# Crates that parse nothing are built plainly: sooner, and with no coverage to distract the fuzzer.
set -euo pipefail

parsers='driftwise.*|serde.*|toml.*|winnow|ciborium.*|encoding_rs|safetensors|npyz|py_literal|pest'
parsers+='|image.*|png|gif|tiff|zune.*|weezl|calamine|quick-xml|arrow-(array|data|ipc)|flatbuffers'
extra=(-Copt-level=1)
# csv builds a table of states for each reader, which under coverage takes most of a run.
[[ ${CARGO_PKG_NAME:-} =~ ^($parsers|csv.*|chardetng|zip|zlib-rs|libfuzzer-sys|sha2|.*mimalloc.*)$ ]] || extra=(-Copt-level=0)
# An overflow in another's crate wraps, as it does in a release.
[[ ${CARGO_PKG_NAME:-} == driftwise* ]] || extra+=(-Cdebug-assertions=off)

arguments=()
for argument; do
  [[ $argument =~ sancov|sanitizer-coverage && ! ${CARGO_PKG_NAME:-} =~ ^($parsers)$ ]] || arguments+=("$argument")
done
exec "${arguments[@]}" "${extra[@]}" -Cdebuginfo=0
