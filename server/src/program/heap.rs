//! Gives freed memory back to the system. Lists and bursts pass through far more than the caches keep.

use std::time::Duration;

const TRIM_EVERY: Duration = Duration::from_secs(30);

pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        #[allow(unsafe_code, reason = "glibc's malloc_trim has no preconditions")]
        unsafe extern "C" {
            safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

pub async fn keep_trimmed() {
    loop {
        tokio::time::sleep(TRIM_EVERY).await;
        trim();
    }
}
