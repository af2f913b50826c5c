//! Advice to the operating system about large buffers.

/// Large tensors in small pages cost a fault for each page, and then misses in the TLB.
pub fn prefer_huge_pages(bytes: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
    let whole = bytes[start..].as_chunks_mut::<HUGE_PAGE>().0.as_flattened_mut();
    if !whole.is_empty() {
        #[cfg(target_os = "linux")]
        // SAFETY: the pages are the caller's, and the advice changes no byte. It may be refused.
        unsafe {
            libc::madvise(whole.as_mut_ptr().cast(), whole.len(), libc::MADV_HUGEPAGE)
        };
    }
}
