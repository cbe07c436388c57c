//! Has the module take a shared memory, in which each thread is given a stack of its own.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|own| own == "wasm32") {
        // The standard library was built without atomics, and the module calls nothing in it that needs them.
        let flags =
            "import-memory shared-memory no-check-features max-memory=268435456 export=__stack_pointer";
        flags.split(' ').for_each(|flag| println!("cargo::rustc-link-arg=--{flag}"));
    }
}
