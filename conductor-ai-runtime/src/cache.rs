//! A cache that threads share.

use std::borrow::Borrow;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::Mutex;

use lru::LruCache;

use crate::lock;

/// Keeps the `MOST` entries that were last used.
pub(crate) struct Cache<Key, Value, const MOST: usize>(Mutex<LruCache<Key, Value>>);

impl<Key: Hash + Eq, Value, const MOST: usize> Default for Cache<Key, Value, MOST> {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(const { NonZeroUsize::new(MOST).unwrap() })))
    }
}

impl<Key: Hash + Eq, Value, const MOST: usize> Cache<Key, Value, MOST> {
    pub fn get<Wanted: Hash + Eq + ?Sized>(&self, key: &Wanted) -> Option<Value>
    where
        Key: Borrow<Wanted>,
        Value: Clone,
    {
        lock(&self.0).get(key).cloned()
    }

    #[cfg(feature = "embedded")]
    pub fn take<Wanted: Hash + Eq + ?Sized>(&self, key: &Wanted) -> Option<Value>
    where
        Key: Borrow<Wanted>,
    {
        lock(&self.0).pop(key)
    }

    pub fn put(&self, key: Key, value: Value) {
        let displaced = lock(&self.0).push(key, value);
        // It may be large, so that is done without the lock.
        drop(displaced);
    }
}
