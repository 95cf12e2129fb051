//! A value that is made when it is first needed.

use std::sync::{Mutex, OnceLock, PoisonError};

/// A value that is made once, and tried again after a failure.
///
/// Never ask for it from a rayon task. Making it may use rayon too, and a thread that picked up
/// such a task in the meantime would wait for itself.
pub(crate) struct Lazy<T> {
    value: OnceLock<T>,
    making: Mutex<()>,
}

impl<T> Lazy<T> {
    pub(crate) fn new() -> Self {
        Self { value: OnceLock::new(), making: Mutex::new(()) }
    }

    pub(crate) fn get<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let _lock = self.making.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        let value = make()?;
        Ok(self.value.get_or_init(|| value))
    }
}
