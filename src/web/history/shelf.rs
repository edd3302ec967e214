//! Values under increasing keys, kept in compressed blocks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use hashlink::LruCache;
use lz4_flex::block::{compress_prepend_size, decompress_size_prepended};
use roaring::RoaringTreemap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::net::lock;

/// A block is compressed once it has this much in it.
const BLOCK_BYTES: usize = 16 << 10;
/// About what a block costs beside its data.
const BLOCK_OVERHEAD: usize = 100;
/// How many blocks stay unpacked after they have been read.
const MAX_UNPACKED: usize = 8;

type Unpacked<T> = Arc<Vec<(u64, Arc<T>)>>;

struct Block {
    count: usize,
    data: Box<[u8]>,
}

pub(super) struct Shelf<T> {
    keys: RoaringTreemap,
    /// Each block, under its last key.
    blocks: BTreeMap<u64, Block>,
    block_bytes: usize,
    /// The values that are in no block yet, and their encoding.
    newest: Vec<(u64, Arc<T>)>,
    encoded: Vec<u8>,
    unpacked: Mutex<LruCache<u64, Unpacked<T>>>,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Shelf {
            keys: RoaringTreemap::new(),
            blocks: BTreeMap::new(),
            block_bytes: 0,
            newest: Vec::new(),
            encoded: Vec::new(),
            unpacked: Mutex::new(LruCache::new(MAX_UNPACKED)),
        }
    }
}

impl<T: Serialize + DeserializeOwned> Shelf<T> {
    pub fn keys(&self) -> &RoaringTreemap {
        &self.keys
    }

    pub fn bytes(&self) -> usize {
        self.block_bytes + self.encoded.len()
    }

    /// Adds a value, whose key is above all others.
    pub fn push(&mut self, key: u64, value: T) {
        self.keys.insert(key);
        encode(key, &value, &mut self.encoded);
        self.newest.push((key, Arc::new(value)));
        if self.encoded.len() >= BLOCK_BYTES {
            self.seal();
        }
    }

    pub fn get(&self, key: u64) -> Option<Arc<T>> {
        let find = |values: &[(u64, Arc<T>)]| {
            let index = values.binary_search_by_key(&key, |(key, _)| *key).ok()?;
            Some(values[index].1.clone())
        };
        let Some((last, block)) = self.blocks.range(key..).next() else {
            return find(&self.newest);
        };
        let mut unpacked = lock(&self.unpacked);
        if let Some(values) = unpacked.get(last) {
            return find(values);
        }
        let values = Arc::new(decode(block));
        unpacked.insert(*last, values.clone());
        find(&values)
    }

    /// Removes the values with these keys, which it must have.
    pub fn remove(&mut self, gone: &RoaringTreemap) {
        if self.newest.iter().any(|(key, _)| gone.contains(*key)) {
            self.seal();
        }
        self.keys -= gone;
        lock(&self.unpacked).clear();
        let mut keys = gone.iter().peekable();
        while let Some(last) = keys.peek().and_then(|key| self.blocks.range(key..).next()) {
            let last = *last.0;
            let count = std::iter::from_fn(|| keys.next_if(|key| *key <= last)).count();
            let Some(block) = self.blocks.remove(&last) else { break };
            self.block_bytes -= block.data.len() + BLOCK_OVERHEAD;
            if count < block.count {
                let (mut values, mut encoded) = (decode::<T>(&block), Vec::new());
                values.retain(|(key, _)| !gone.contains(*key));
                for (key, value) in &values {
                    encode(*key, &**value, &mut encoded);
                }
                self.add_block(&values, &encoded);
            }
        }
    }

    fn seal(&mut self) {
        let (values, encoded) =
            (std::mem::take(&mut self.newest), std::mem::take(&mut self.encoded));
        self.add_block(&values, &encoded);
    }

    fn add_block(&mut self, values: &[(u64, Arc<T>)], encoded: &[u8]) {
        let Some((last, _)) = values.last() else { return };
        // A copy has no room to spare, and leaves no hole in the heap.
        let data: Box<[u8]> = compress_prepend_size(encoded).as_slice().into();
        self.block_bytes += data.len() + BLOCK_OVERHEAD;
        self.blocks.insert(*last, Block { count: values.len(), data });
    }
}

fn encode<T: Serialize>(key: u64, value: &T, encoded: &mut Vec<u8>) {
    encoded.extend(postcard::to_allocvec(&(key, value)).expect("plain data can be encoded"));
}

fn decode<T: DeserializeOwned>(block: &Block) -> Vec<(u64, Arc<T>)> {
    let encoded = decompress_size_prepended(&block.data).expect("the block is our own");
    let (mut values, mut rest) = (Vec::with_capacity(block.count), encoded.as_slice());
    while !rest.is_empty() {
        let ((key, value), after) = postcard::take_from_bytes(rest).expect("the block is our own");
        values.push((key, Arc::new(value)));
        rest = after;
    }
    values
}
