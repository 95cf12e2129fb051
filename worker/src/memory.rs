//! Admitting work by the memory it needs, as well as by cores.

use std::sync::{Condvar, Mutex};

/// Room for a large scan under way on each thread, and for the caches.
const MEMORY_A_THREAD: u64 = 1 << 30;
/// The rest is for shards that are being written, for a coordinator and for other programs.
const MOST_TENTHS_OF_MEMORY: u64 = 6;

/// The bytes that a worker with these threads plans for when it is not told: 1 GiB a thread, and
/// at most 60% of what the machine or its container has.
pub fn default_memory(threads: usize) -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    (threads as u64 * MEMORY_A_THREAD).min(total / 10 * MOST_TENTHS_OF_MEMORY)
}

/// Bytes that are lent in the order in which they were asked for.
pub(crate) struct Budget {
    capacity: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lent: u64,
    /// Borrowers are served in turn, so that small pages cannot starve a large one.
    next_ticket: u64,
    serving: u64,
}

/// Bytes that go back when this is dropped.
pub(crate) struct Loan<'a> {
    budget: &'a Budget,
    bytes: u64,
}

impl Budget {
    pub fn new(capacity: u64) -> Self {
        Self { capacity: capacity.max(1), state: Mutex::default(), changed: Condvar::new() }
    }

    /// Waits until `bytes` are free. What is larger than the whole budget waits to be alone.
    ///
    /// Never call this on a rayon thread: it may have put aside the very work that holds the bytes.
    pub fn borrow(&self, bytes: u64) -> Loan<'_> {
        let bytes = bytes.min(self.capacity);
        let mut state = self.state.lock().expect("no holder panics");
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        while state.serving != ticket || state.lent + bytes > self.capacity {
            state = self.changed.wait(state).expect("no holder panics");
        }
        state.serving += 1;
        state.lent += bytes;
        self.changed.notify_all();
        Loan { budget: self, bytes }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.budget.state.lock().expect("no holder panics").lent -= self.bytes;
        self.budget.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::*;

    #[test]
    fn loans_stay_within_the_budget_and_a_giant_runs_alone() {
        let budget = &Budget::new(100);
        let in_use = &AtomicU64::new(0);
        std::thread::scope(|scope| {
            for bytes in [10, 40, 60, 70, 500] {
                scope.spawn(move || {
                    for _ in 0..200 {
                        let _loan = budget.borrow(bytes);
                        let others = in_use.fetch_add(bytes, SeqCst);
                        std::thread::yield_now();
                        in_use.fetch_sub(bytes, SeqCst);
                        assert!(others == 0 || others + bytes <= 100, "{bytes} beside {others}");
                    }
                });
            }
        });
    }
}
