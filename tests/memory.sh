#!/usr/bin/env bash
# `./dev bench memory`: the resident memory of a run over 100,000 images. Further words go to `driftwise run`.
set -euo pipefail

binary=$1
shift
predictions=$(mktemp)
trap 'rm -f "$predictions"' EXIT

"$binary" run --device cpu --data starter-images --shift gaussian_noise,fog,contrast,zoom_blur,snow --rounds 10 \
  --method uitta --set steps=1 --no-source --json --predictions "$predictions" "$@" >/dev/null 2>&1 &
run=$!

# Memory rises and falls within a batch, so each line gives the peak of its stretch.
next=10000 peak=0
while resident=$(ps -o rss= -p $run); do
  peak=$((resident > peak ? resident : peak))
  if (($(wc -l <"$predictions") >= next)); then
    echo "Up to $next images: peak $((peak / 1024)) MiB"
    next=$((next + 10000)) peak=0
  fi
  sleep 0.1
done
wait $run
