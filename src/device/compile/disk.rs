//! The kernel cache on disk. It only saves time, so a missing, damaged or unwritable file is never an error.
//!
//! A file is named after its key, and is renamed into place once it is complete. It ends with a fingerprint of the key
//! and the CUBIN, since the driver may crash on a damaged CUBIN, and would run one that belongs to another program.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, Write};
use std::{env, path::PathBuf};

/// A longer file is not read. Our largest programs take a few megabytes.
const MOST_BYTES: u64 = 256 << 20;

/// A hash of the value. It may differ between versions of Rust, each of which then writes its own files.
pub fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn folder() -> Option<PathBuf> {
    let named = env::var_os("SPARSEFRONT_CACHE").filter(|name| !name.is_empty());
    named.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("sparsefront")))
}

fn name(key: u64) -> String {
    format!("{key:016x}.cubin")
}

pub fn read(key: u64) -> Option<Vec<u8>> {
    let path = folder()?.join(name(key));
    // Reading a pipe or a device might never end.
    fs::metadata(&path).ok().filter(|found| found.is_file() && found.len() <= MOST_BYTES)?;
    let bytes = fs::read(path).ok()?;
    let (cubin, check) = bytes.split_last_chunk()?;
    (fingerprint((key, cubin)) == u64::from_le_bytes(*check)).then(|| cubin.to_vec())
}

pub fn write(key: u64, cubin: &[u8]) {
    let write_in = |folder: PathBuf| -> io::Result<()> {
        fs::create_dir_all(&folder)?;
        // A usual temporary file is private, and other users of a shared folder could not read it.
        let mut file = tempfile::Builder::new().make_in(&folder, |path| File::create_new(path))?;
        file.write_all(cubin)?;
        file.write_all(&fingerprint((key, cubin)).to_le_bytes())?;
        file.persist(folder.join(name(key)))?;
        Ok(())
    };
    if let Some(Err(error)) = folder().map(write_in) {
        tracing::warn!("the kernel cache cannot be written: {error}");
    }
}
