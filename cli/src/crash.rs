//! MLIR verifies as it parses, and its verifier crashes on a few malformed ops.

const MESSAGE: &str = "error: MLIR's parser crashed on this file. It is known to on a `reshape` to [-1, 0], \
                       a zero point in a `dense_resource`, and a malformed `const_shape`\n";

/// Ends the process with a message and status 1 if `parse` crashes.
pub fn as_refusal<T>(parse: impl FnOnce() -> T) -> T {
    extern "C" fn refuse(_: libc::c_int) {
        // SAFETY: both calls are allowed in a signal handler.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
    // SAFETY: zeros are a valid `sigaction`, and the handler never returns to the code that failed.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = refuse as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK;
        let replaced = [libc::SIGFPE, libc::SIGSEGV].map(|signal| {
            let mut old = std::mem::zeroed();
            libc::sigaction(signal, &action, &mut old);
            (signal, old)
        });
        let outcome = parse();
        for (signal, old) in replaced {
            libc::sigaction(signal, &old, std::ptr::null_mut());
        }
        outcome
    }
}
