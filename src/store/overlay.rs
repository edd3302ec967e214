//! A copy-on-write storage backend for redb: reads come from a file, and writes stay in memory.
//!
//! redb writes to a database when it opens one, especially after a crash. Through this backend a
//! store can be inspected, and refused, without any change to its file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};

use redb::{BackendError, StorageBackend};

const BLOCK: u64 = 4096;

#[derive(Debug)]
pub(super) struct Overlay(Mutex<View>);

/// The file as redb sees it: the bytes on disk, under the blocks that have been written since.
#[derive(Debug)]
struct View {
    file: File,
    /// How many bytes of the file are still visible. Truncation lowers this, and bytes beyond it
    /// read as zero.
    visible_len: u64,
    len: u64,
    written: BTreeMap<u64, Vec<u8>>,
}

impl View {
    fn block(&mut self, index: u64) -> io::Result<Vec<u8>> {
        if let Some(block) = self.written.get(&index) {
            return Ok(block.clone());
        }
        let mut block = vec![0; BLOCK as usize];
        let visible_len = self.visible_len.saturating_sub(index * BLOCK).min(BLOCK);
        self.file.seek(SeekFrom::Start(index * BLOCK))?;
        self.file.read_exact(&mut block[..visible_len as usize])?;
        Ok(block)
    }

    /// Calls `each` for every block that a range touches. It gets the block's index, its bytes, the
    /// offset in the block at which the overlap starts, and the overlap's place within the range.
    fn walk(
        &mut self,
        offset: u64,
        len: usize,
        mut each: impl FnMut(&mut Self, u64, Vec<u8>, usize, std::ops::Range<usize>),
    ) -> io::Result<()> {
        if offset.checked_add(len as u64).is_none_or(|end| end > self.len) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut done = 0;
        while done < len {
            let position = offset + done as u64;
            let index = position / BLOCK;
            let start = (position % BLOCK) as usize;
            let block = self.block(index)?;
            let step = (len - done).min(BLOCK as usize - start);
            each(self, index, block, start, done..done + step);
            done += step;
        }
        Ok(())
    }
}

impl Overlay {
    pub fn new(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Overlay(Mutex::new(View { file, visible_len: len, len, written: BTreeMap::new() })))
    }

    fn with<T>(&self, act: impl FnOnce(&mut View) -> io::Result<T>) -> Result<T, BackendError> {
        act(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)).map_err(BackendError::Io)
    }
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        self.with(|view| Ok(view.len))
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.with(|view| {
            view.walk(offset, out.len(), |_, _, block, start, part| {
                out[part.clone()].copy_from_slice(&block[start..][..part.len()]);
            })
        })
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.with(|view| {
            view.walk(offset, data.len(), |view, index, mut block, start, part| {
                block[start..][..part.len()].copy_from_slice(&data[part]);
                view.written.insert(index, block);
            })
        })
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.with(|view| {
            view.len = len;
            view.visible_len = view.visible_len.min(len);
            view.written.split_off(&len.div_ceil(BLOCK));
            Ok(())
        })
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }
}
