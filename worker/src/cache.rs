//! Descriptors kept in memory between tasks.
//!
//! The cache fills and then keeps what it has. EM reads its chunks in a cycle, on which evicting
//! the least recently used would never give a hit.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard},
};

pub(crate) struct Cache<K, V> {
    capacity: u64,
    state: Mutex<State<K, V>>,
}

struct State<K, V> {
    /// Each value, with the bytes that it takes.
    entries: HashMap<K, (Arc<V>, u64)>,
    bytes: u64,
}

impl<K: Eq + Hash, V> Cache<K, V> {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, state: Mutex::new(State { entries: HashMap::new(), bytes: 0 }) }
    }

    fn state(&self) -> MutexGuard<'_, State<K, V>> {
        self.state.lock().expect("no holder panics")
    }

    /// Keeps `value`, which takes `bytes`, if there is room.
    pub fn offer(&self, key: K, value: Arc<V>, bytes: u64) {
        let mut state = self.state();
        if state.bytes + bytes <= self.capacity && !state.entries.contains_key(&key) {
            state.bytes += bytes;
            state.entries.insert(key, (value, bytes));
        }
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.state().entries.get(key).map(|(value, _)| Arc::clone(value))
    }

    pub fn take(&self, key: &K) -> Option<Arc<V>> {
        let mut state = self.state();
        let (value, bytes) = state.entries.remove(key)?;
        state.bytes -= bytes;
        Some(value)
    }

    pub fn clear(&self) {
        *self.state() = State { entries: HashMap::new(), bytes: 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_longer_than_the_cache_still_hits() {
        let cache = Cache::new(30);
        let pass = || {
            let hits = (0..5).filter(|key| cache.get(key).is_some()).count();
            (0..5).for_each(|key| cache.offer(key, Arc::new(key), 10));
            hits
        };
        assert_eq!([pass(), pass(), pass()], [0, 3, 3]);
        assert_eq!(cache.take(&0).as_deref(), Some(&0));
        cache.offer(4, Arc::new(4), 10);
        assert!(cache.get(&4).is_some());
    }
}
