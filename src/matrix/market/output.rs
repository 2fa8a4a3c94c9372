//! Replaces a file whole or not at all. The command compiles this file too, so it uses nothing else of the crate.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// Puts what `fill` writes at `path`.
pub fn save<E: From<io::Error>>(path: &Path, fill: impl FnOnce(&File) -> Result<(), E>) -> Result<(), E> {
    let Some((draft, target)) = draft(path)? else {
        // Appending keeps what is already in a file to which standard output is redirected.
        return fill(&File::options().append(true).open(path)?);
    };
    fill(draft.as_file())?;
    draft.as_file().sync_all()?;
    draft.persist(target).map_err(|failure| failure.error)?;
    Ok(())
}

/// Creates a temporary file to replace the one at `path`, and returns it with the path to rename it to. It returns
/// `None` for a device, a pipe or an open file descriptor, which must be written directly.
pub fn draft(path: &Path) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let old = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        metadata => Some(metadata?),
    };
    let target = follow_links(path)?;
    if names_descriptor(&target) || old.as_ref().is_some_and(|old| !old.is_file()) {
        return Ok(None);
    }
    // Renaming needs permission only on the folder, so it would replace a read-only file.
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    // `create_new` leaves the permissions to the umask, where tempfile's own files are private.
    let made = tempfile::Builder::new().make_in(folder(&target), |path| File::create_new(path));
    let draft = made.map_err(|cause| {
        let fault = if cause.kind() == io::ErrorKind::NotFound { "does not exist" } else { "takes no new file" };
        io::Error::new(cause.kind(), format!("the folder {} {fault}: {cause}", folder(&target).display()))
    })?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    Ok(Some((draft, target)))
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
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
