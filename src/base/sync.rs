use std::sync::{Mutex, MutexGuard, PoisonError};

/// The language server outlives a panic, so what its work shares stays usable after one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
