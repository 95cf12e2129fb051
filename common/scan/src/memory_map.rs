//! Asks the system for large pages of memory.
//!
//! Touching a 600 dpi page's memory 4 KiB at a time takes a quarter as long as decoding its JPEG.

/// Advises that `buffer`, which is yet untouched, will be written whole.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn prefer_large_pages(buffer: &mut [u8]) {
    const LARGE_PAGE: usize = 2 << 20;
    let start = buffer.as_ptr().align_offset(LARGE_PAGE).min(buffer.len());
    let pages = buffer[start..].as_chunks_mut::<LARGE_PAGE>().0.as_flattened_mut();
    if !pages.is_empty() {
        // SAFETY: the range lies within memory that is borrowed exclusively, and this advice
        // changes none of its contents. If it is refused, small pages serve as before.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn prefer_large_pages(_: &mut [u8]) {}
