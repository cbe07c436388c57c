//! The allocator, and how much memory the process has used.

use std::fs;

/// Tensors are large and short-lived. The system's allocator returns each to the kernel, and
/// the page faults then cost more than the maths.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// mimalloc too hands freed memory back after a second, which is less than a step of a large network.
#[expect(unsafe_code, reason = "the option has no safe setter")]
pub fn keep_freed() {
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    const MILLISECONDS: std::ffi::c_long = 60_000;
    // SAFETY: options are not thread-safe, and no other thread has started.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, MILLISECONDS) };
}

/// Hands freed memory back now, and measures the peak afresh from here.
#[expect(unsafe_code, reason = "mimalloc's crate has no safe call for it")]
pub fn release_freed() {
    // SAFETY: it touches only blocks that have been freed, and may be called from any thread.
    unsafe { libmimalloc_sys::mi_collect(true) };
    // Elsewhere than on Linux there is no peak to reset.
    let _ = fs::OpenOptions::new()
        .write(true)
        .open("/proc/self/clear_refs")
        .and_then(|mut file| std::io::Write::write_all(&mut file, b"5"));
}

/// Resident, on the host. Known only on Linux.
pub fn peak_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
