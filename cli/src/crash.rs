//! MLIR's bytecode reader trusts its input, so a damaged file can crash it or make it hang.

use std::ffi::c_int;

const FATAL_SIGNALS: [c_int; 7] =
    [libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV, libc::SIGSYS, libc::SIGTRAP];

/// The time limit for reading is this, and a second for every `BYTES_PER_SECOND`.
const LEAST_SECONDS: usize = 10;
const BYTES_PER_SECOND: usize = 1 << 18;

/// Runs `read` on a file of `length` bytes. If it takes too long, or a fatal signal comes, the process
/// ends with a message and status 1. A corrupted heap can show late, so the handlers stay.
pub fn as_refusal<T>(length: usize, read: impl FnOnce() -> T) -> T {
    let seconds = u32::try_from(LEAST_SECONDS + length / BYTES_PER_SECOND).unwrap_or(u32::MAX);
    // SAFETY: zeros are a valid `sigaction`, and the handler never returns to the code that failed.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = refuse as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK;
        for signal in FATAL_SIGNALS.into_iter().chain([libc::SIGALRM]) {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        libc::alarm(seconds);
    }
    let outcome = read();
    // SAFETY: cancels the alarm above.
    unsafe { libc::alarm(0) };
    outcome
}

extern "C" fn refuse(signal: c_int) {
    let message = match signal {
        libc::SIGALRM => "error: MLIR did not finish reading the file within the time limit for its size\n",
        _ => "error: a fatal signal stopped the command; the file is probably damaged\n",
    };
    // SAFETY: both calls are allowed in a signal handler.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(1);
    }
}
