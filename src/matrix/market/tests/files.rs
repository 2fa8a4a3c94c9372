use std::fs;

use tempfile::tempdir;

use super::triplets;
use crate::market::{Matrix, read, write, write_dense};

#[test]
fn the_name_chooses_compression() {
    let folder = tempdir().unwrap();
    let matrix = triplets([2, 3], None, &[(1, 2, 0.1)]);
    for (name, start) in [("a.mtx", b"%%"), ("a.mtx.gz", b"\x1f\x8b"), ("B.MTX.GZ", b"\x1f\x8b")] {
        let path = folder.path().join(name);
        write(&path, &matrix).unwrap();
        assert!(fs::read(&path).unwrap().starts_with(start));
        assert_eq!(read(&path).unwrap(), Matrix::Real(matrix.clone()));
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("x.mtx");
    fs::write(&path, "old").unwrap();
    assert!(write_dense(&path, 2, 1, &[1.0]).is_err());
    assert!(write_dense(folder.path(), 1, 1, &[1.0]).is_err());
    assert!(write_dense(folder.path().join("absent/x.mtx"), 1, 1, &[1.0]).is_err());
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempdir().unwrap();
    let [link, target, ordinary] = ["link", "target", "ordinary"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    symlink("target", &link).unwrap();
    fs::write(&ordinary, "").unwrap();
    write_dense(&link, 1, 1, &[1.0]).unwrap();
    assert_eq!(mode(&target), mode(&ordinary));

    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    write_dense(&link, 2, 1, &[1.0, 2.0]).unwrap();
    assert!(link.is_symlink());
    assert_eq!((mode(&target), read(&target).unwrap().rows()), (0o640, 2));

    fs::set_permissions(&target, fs::Permissions::from_mode(0o440)).unwrap();
    assert!(write_dense(&link, 1, 1, &[1.0]).is_err_and(|error| error.to_string().contains("read-only")));
    assert_eq!(read(&target).unwrap().rows(), 2);
}

#[cfg(unix)]
#[test]
fn an_open_descriptor_is_written_directly() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let text = super::file("array real general", "1 1\n7\n");
    let (reader, writer) = std::io::pipe().unwrap();
    write_dense(format!("/dev/fd/{}", writer.as_raw_fd()), 1, 1, &[7.0]).unwrap();
    drop(writer);
    assert_eq!(std::io::read_to_string(reader).unwrap(), text);

    let mut log = tempfile::NamedTempFile::new().unwrap();
    log.write_all(b"earlier\n").unwrap();
    write_dense(format!("/dev/fd/{}", log.as_raw_fd()), 1, 1, &[7.0]).unwrap();
    assert_eq!(fs::read_to_string(&log).unwrap(), format!("earlier\n{text}"));
}
