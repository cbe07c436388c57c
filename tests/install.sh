#!/usr/bin/env bash
# Installs the last commit in each way that a user can, and runs it outside the checkout.
# install.sh WORK, where WORK is the folder of `./dev`'s builds, whose dependencies are used again.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$1
trial=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$trial"' EXIT
cd "$trial"
unset DRIFTWISE_DATA DRIFTWISE_PAGE
export CARGO_TARGET_DIR=$trial/target DRIFTWISE_CACHE=$trial/cache

# Cargo would take the checkout's build of our crates for one of the commit, and compile nothing.
mkdir target
cp -Rp "$work/native/"{release,CACHEDIR.TAG} target
cargo clean --manifest-path "$root/Cargo.toml" --release -p driftwise-protocol -p driftwise-data -p driftwise-kernel -p driftwise-engine -p driftwise -p driftwise-python

adapts() {
  "$1" run --device cpu --limit 200 --json |
    python3 -c 'import json, sys; run = json.load(sys.stdin); sys.exit(run["error"] >= run["source"]["error"])'
}

lacks_the_page() {
  if "$1" site --out site 2>refusal; then return 1; fi
  grep -q 'release archive' refusal
}

echo "cargo install --git"
cargo install --locked --git "file://$root" --root from-git driftwise 2>&1 | tee install.log
grep -q 'Compiling driftwise-engine' install.log
adapts from-git/bin/driftwise
lacks_the_page from-git/bin/driftwise

echo "cargo package"
git clone -q "$root" clone
(cd clone && cargo package --locked --no-verify -p driftwise-protocol -p driftwise-data -p driftwise-kernel -p driftwise-engine -p driftwise-photos -p driftwise --target-dir "$trial/packed")
mkdir crates
for crate in packed/package/*.crate; do
  # The most that a registry usually takes.
  [[ $(wc -c <"$crate") -lt $((10 << 20)) ]]
  tar -xzf "$crate" -C crates
done
version=$(from-git/bin/driftwise --version | cut -d' ' -f2)
# A workspace of nothing but the unpacked crates. It has our profiles, only so that the dependencies need no new build.
{
  echo "[workspace]"
  echo "resolver = '3'"
  echo "members = ['driftwise-$version']"
  echo "[patch.crates-io]"
  for name in driftwise-data driftwise-engine driftwise-kernel driftwise-photos driftwise-protocol; do echo "$name.path = '$name-$version'"; done
  sed -n '/^\[profile.release\]/,/^\[profile.web\]/p' clone/Cargo.toml | sed '$d'
} >crates/Cargo.toml
cp clone/Cargo.lock crates
rm -rf clone
cargo install --path "crates/driftwise-$version" --root from-crates --locked
adapts from-crates/bin/driftwise

# package_works ENVIRONMENT runs the README's example, on a tiny model, and the command.
package_works() {
  "$1/bin/python" - "$root" <<'END'
import pathlib, re, sys

root, asked = pathlib.Path(sys.argv[1]), []
example = re.search("```python(.*?)```", (root / "README.md").read_text(), re.DOTALL)[1]
example = re.sub('"distilbert/.*"', repr(str(root / "tests/fixtures/encoders/bert-classification")), example)
exec(example, {"texts": [f"text {own}" for own in range(200)], "ask_someone": lambda own: asked.append(own) or 1})
assert asked
END
  adapts "$1/bin/driftwise"
}

echo "pip install from git, with no tools for the page"
python3 -m venv pip-git
mkdir bare
ln -s "$(command -v cargo)" "$(command -v rustc)" bare
PATH=$trial/bare:/usr/bin:/bin pip-git/bin/pip install -q "git+file://$root#subdirectory=python"
package_works pip-git
lacks_the_page pip-git/bin/driftwise

echo "the wheel"
"$root/dev" wheel wheels
python3 -m venv pip-wheel
pip-wheel/bin/pip install -q wheels/*.whl
package_works pip-wheel

echo "the release archive"
"$root/dev" release archives
tar -xzf archives/*.tar.gz
released=$(echo driftwise-*)
adapts "$released/driftwise"
grep -qr "Apache License" "$released/licences"
[[ -f $released/engine/src/method/tent.rs ]]
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
"$released/driftwise" serve --port "$port" &
curl -fsS --noproxy '*' --retry 90 --retry-delay 2 --retry-connrefused -o index.html "http://127.0.0.1:$port/"
grep -q '\.wasm' index.html
echo "All five work."
