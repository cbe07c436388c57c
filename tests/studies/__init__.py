"""The experiments behind the figures in `docs/`. `./dev study NAME` runs one."""
