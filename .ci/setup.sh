# shellcheck shell=bash
# What `./dev` installs. Each step does nothing if its tool is already there.
# Only system packages need root. Everything else goes under $WORK.

PYTHON=$WORK/python/bin
[[ $OSTYPE != msys* && $OSTYPE != cygwin* ]] || PYTHON=$WORK/python/Scripts
WASM=wasm32-unknown-unknown
# Used only where rustup can't add the wasm target.
CONDA_RUST=1.96.0
TRUNK=0.21.14
CARGO_FUZZ=0.13.2
ONNX_WEB=1.31.1

say() { echo "dev: $*" >&2; }
has() { command -v "$1" >/dev/null; }

fail() {
  say "$*"
  exit 1
}

system_packages() {
  has apt-get || fail "please install these, or your system's equivalents, and run this again: $*"
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [[ $EUID -eq 0 ]] || as_root=(sudo "${as_root[@]}")
  say "Installing system packages: $*"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >&2
}

# conda_packages FOLDER PACKAGE...
conda_packages() {
  local folder=$1 tool
  shift
  for tool in micromamba mamba conda; do
    if has $tool; then
      say "Installing from conda-forge: $*"
      $tool create -y -q -p "$folder" --override-channels -c conda-forge "$@" >&2
      return
    fi
  done
  return 1
}

need_rust() {
  mkdir -p "$WORK"
  PATH=$PATH:$HOME/.cargo/bin
  has cargo || fail "Rust 1.95 or later is needed; get it from https://rustup.rs and run this again"
  # Windows has a linker of another name.
  has cc || [[ $OSTYPE == msys* || $OSTYPE == cygwin* ]] || system_packages build-essential
}

# Sets WEB_PATH, on which are a Rust that builds wasm, Trunk and wasm-bindgen.
need_web_tools() {
  need_rust
  WEB_PATH=$WORK/tools/bin:$PATH
  if [[ ! -d $(rustc --print target-libdir --target $WASM) ]]; then
    if [[ -x $WORK/toolchain/bin/trunk ]] || ! rustup target add $WASM >/dev/null 2>&1; then
      [[ -x $WORK/toolchain/bin/trunk ]] ||
        conda_packages "$WORK/toolchain" rust=$CONDA_RUST rust-std-$WASM=$CONDA_RUST trunk ||
        fail "Rust's $WASM target is needed; add it with rustup, or install micromamba and run this again"
      WEB_PATH=$WORK/tools/bin:$WORK/toolchain/bin:$PATH
    fi
  fi
  WEB_PATH=$WEB_PATH:$WORK/trunk/bin
  PATH=$WEB_PATH has trunk || conda_packages "$WORK/trunk" trunk=$TRUNK || cargo_tool trunk $TRUNK --locked

  # The program must be of exactly the library's version. Its default features are a TLS stack that it never uses.
  local bindgen
  bindgen=$(grep -A1 '^name = "wasm-bindgen"$' "$ROOT/Cargo.lock" | tail -1 | cut -d'"' -f2)
  [[ $(PATH=$WEB_PATH wasm-bindgen --version 2>/dev/null) == *" $bindgen" ]] ||
    cargo_tool wasm-bindgen-cli "$bindgen" --bin wasm-bindgen --no-default-features
}

# cargo_tool CRATE VERSION FLAG...
cargo_tool() {
  say "Building $1, which takes a few minutes."
  CARGO_PROFILE_RELEASE_OPT_LEVEL=1 cargo install "$1" --version "$2" --root "$WORK/tools" --force "${@:3}"
}

# python_packages FILE installs a requirements file, again whenever it has changed.
python_packages() {
  if [[ ! -x $PYTHON/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || system_packages python3-venv
    python3 -m venv "$WORK/python"
  fi
  if ! cmp -s "$ROOT/tests/$1" "$WORK/python/$1"; then
    "$PYTHON/pip" install -q -r "$ROOT/tests/$1"
    cp "$ROOT/tests/$1" "$WORK/python/$1"
  fi
}

need_pytorch() { python_packages requirements-reference.txt; }

# Puts ONNX Runtime Web in $WORK/onnx, with the networks that it is timed on.
need_onnx_web() {
  need_pytorch
  [[ -f $WORK/onnx/distilbert.onnx ]] || (cd "$ROOT/tests" && "$PYTHON/python" -m studies.onnx_models "$WORK/onnx")
  npm install --prefix "$WORK/onnx" --no-audit --no-fund --ignore-scripts onnxruntime-web@$ONNX_WEB >&2
}

need_fuzzer() {
  need_rust
  has c++ || system_packages g++
  PATH=$WORK/tools/bin:$PATH
  has cargo-fuzz || cargo_tool cargo-fuzz $CARGO_FUZZ --locked
}

need_release_checks() {
  PATH=$PATH:$WORK/checks/bin
  if ! has cargo-deny || ! has actionlint; then
    conda_packages "$WORK/checks" cargo-deny actionlint ||
      fail "cargo-deny and actionlint are needed; install them, or micromamba, and run this again"
  fi
}

need_latex() {
  kpsewhich adjustbox.sty >/dev/null 2>&1 || system_packages texlive-latex-extra
}

need_slurm() { PATH=$PATH:/usr/sbin has slurmctld || system_packages slurmctld slurmd slurm-client munge; }

need_test_tools() {
  need_rust
  local missing=()
  [[ -n ${CHROMIUM:-} ]] || has chromium || missing+=(chromium)
  [[ -n ${FIREFOX:-} ]] || has firefox-esr || has firefox || missing+=(firefox-esr)
  has curl || missing+=(curl)
  # Lavapipe runs the GPU tests where there is no GPU.
  if [[ $(uname) == Linux ]] && ! compgen -G '/usr/share/vulkan/icd.d/lvp_icd*' >/dev/null; then
    missing+=(mesa-vulkan-drivers libvulkan1)
  fi
  [[ ${#missing[@]} -eq 0 ]] || system_packages "${missing[@]}"
  if ! cargo clippy --version >/dev/null 2>&1 || ! cargo fmt --version >/dev/null 2>&1; then
    rustup component add clippy rustfmt
  fi

  PATH=$WORK/node/bin:$PATH
  node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null ||
    conda_packages "$WORK/node" 'nodejs>=20' ||
    fail "the browser tests need Node.js 20 or later; install it and run this again"
  local browser=$ROOT/tests/browser
  [[ $browser/node_modules/.package-lock.json -nt $browser/package-lock.json ]] ||
    (cd "$browser" && npm ci --no-audit --no-fund)
  python_packages requirements-lint.txt
  python_packages requirements-python.txt
}
