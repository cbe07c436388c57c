//! Sets up the allocator, and measures how much memory the process has used.

use std::fs;

/// Tensors are large and short-lived. The system's allocator returns each to the kernel, and
/// the page faults then cost more than the maths.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Delays mimalloc's purge of freed memory, as its default of a second is less than a large network's step.
#[expect(unsafe_code, reason = "the option has no safe setter")]
pub fn keep_freed() {
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    const MILLISECONDS: std::ffi::c_long = 60_000;
    // SAFETY: options are not thread-safe, and no other thread has started.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, MILLISECONDS) };
}

/// Returns freed memory to the system now, and resets the measured peak.
#[expect(unsafe_code, reason = "mimalloc's crate has no safe call for it")]
pub fn release_freed() {
    // SAFETY: it touches only blocks that have been freed, and may be called from any thread.
    unsafe { libmimalloc_sys::mi_collect(true) };
    // Only Linux has a peak to reset.
    let _ = fs::OpenOptions::new()
        .write(true)
        .open("/proc/self/clear_refs")
        .and_then(|mut file| std::io::Write::write_all(&mut file, b"5"));
}

/// Returns the peak resident memory on the host, which is known only on Linux.
pub fn peak_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
