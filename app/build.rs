fn main() {
    // Stripping halves the worker, but wasm-bindgen needs this one section.
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|architecture| architecture == "wasm32") {
        println!("cargo::rustc-link-arg=--keep-section=target_features");
    }
}
