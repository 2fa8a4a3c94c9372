//! Replaces a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::Result;

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// Puts what `contents` writes at `path`, compressed if the name ends in `.gz`.
pub fn save(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let fill = |mut file: &File| {
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz")) {
            return contents(&mut file);
        }
        let mut encoder = GzEncoder::new(file, Compression::fast());
        contents(&mut encoder)?;
        Ok(encoder.try_finish()?)
    };
    let old = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        metadata => Some(metadata?),
    };
    let target = follow_links(path)?;
    if names_descriptor(&target) || old.as_ref().is_some_and(|old| !old.is_file()) {
        // Appending keeps what is already in a file to which standard output is redirected.
        return fill(&File::options().append(true).open(path)?);
    }
    // `create_new` leaves the permissions to the umask, where tempfile's own files are private.
    let new = tempfile::Builder::new().make_in(folder(&target), |path| File::create_new(path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    fill(new.as_file())?;
    new.as_file().sync_all()?;
    new.persist(target).map_err(|failure| failure.error)?;
    Ok(())
}

/// Where a chain of symbolic links ends. Unlike `canonicalize`, this allows a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if names_descriptor(&path) || !path.is_symlink() {
            break;
        }
        path = folder(&path).join(path.read_link()?);
    }
    Ok(path)
}

/// Whether the path stands for an open file, as `/dev/stdout` does. Replacing that would cut off whoever holds it.
fn names_descriptor(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd")
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
