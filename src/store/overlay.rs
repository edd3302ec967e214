//! A file as the database sees it, with all writes kept in memory.
//!
//! Opening a database writes to it, above all after a crash. Through this it can be looked at,
//! and refused, without a byte of it changing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};

use redb::{BackendError, StorageBackend};

const BLOCK: u64 = 4096;

#[derive(Debug)]
pub(super) struct Overlay(Mutex<View>);

#[derive(Debug)]
struct View {
    file: File,
    /// How much of the file still shows through.
    shown: u64,
    len: u64,
    written: BTreeMap<u64, Vec<u8>>,
}

impl View {
    fn block(&mut self, index: u64) -> io::Result<Vec<u8>> {
        if let Some(block) = self.written.get(&index) {
            return Ok(block.clone());
        }
        let mut block = vec![0; BLOCK as usize];
        let shown = self.shown.saturating_sub(index * BLOCK).min(BLOCK);
        self.file.seek(SeekFrom::Start(index * BLOCK))?;
        self.file.read_exact(&mut block[..shown as usize])?;
        Ok(block)
    }

    /// Gives `each` every block in a range: its number, its bytes, and where the two overlap.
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
            let (index, start) =
                ((offset + done as u64) / BLOCK, ((offset + done as u64) % BLOCK) as usize);
            let (block, step) = (self.block(index)?, (len - done).min(BLOCK as usize - start));
            each(self, index, block, start, done..done + step);
            done += step;
        }
        Ok(())
    }
}

impl Overlay {
    pub fn new(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Overlay(Mutex::new(View { file, shown: len, len, written: BTreeMap::new() })))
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
            (view.len, view.shown) = (len, view.shown.min(len));
            view.written.split_off(&len.div_ceil(BLOCK));
            Ok(())
        })
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }
}
