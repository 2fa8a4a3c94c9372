//! Every file that the command writes is replaced whole or not at all.

use std::fs;

use crate::folder::{Folder, SINGULAR, SMALL};

#[test]
fn bad_outputs_give_2_before_the_factorization() {
    let folder = Folder::with(&[("a.mtx", SINGULAR), ("b.mtx", "array real general\n2 1\n1\n1")]);
    for (out, message) in [
        ("absent/x.mtx", "absent/x.mtx: the folder absent does not exist"),
        (".", "not a folder"),
        ("absent/", "not a folder"),
        ("./a.mtx", "the same file as an input"),
        ("b.mtx", "the same file as an input"),
    ] {
        folder.assert_refuses(&format!("solve a.mtx --rhs b.mtx --out {out}"), 2, message);
    }
    folder.assert_refuses("info a.mtx --spy a.mtx", 2, "the same file as an input");
}

#[test]
fn a_refusal_keeps_an_earlier_output() {
    let folder = Folder::with(&[("a.mtx", SINGULAR)]);
    fs::write(folder.path("x.mtx"), "earlier").unwrap();
    folder.assert_refuses("solve a.mtx --out x.mtx", 1, "singular by its values");
    assert_eq!(fs::read_to_string(folder.path("x.mtx")).unwrap(), "earlier");
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use crate::folder::Folder;

    const SAMPLE: &str = "poisson2d-30.mtx";

    /// Command lines that each write more than one disk block. The name of the output is appended.
    const WRITERS: [&str; 3] =
        ["solve poisson2d-30.mtx --device cpu --out", "generate poisson2d-30", "info poisson2d-30.mtx --spy"];

    #[test]
    fn a_write_that_fails_midway_keeps_the_earlier_file() {
        let folder = Folder::with_samples(&[SAMPLE]);
        for (writer, out) in WRITERS.into_iter().zip(["x.mtx", "a.mtx.gz", "a.png"]) {
            fs::write(folder.path(out), "earlier").unwrap();
            let files = folder.files();
            folder.shell(&format!("trap '' XFSZ; ulimit -f 1; $0 {writer} {out}")).assert_ends(2, "File too large");
            assert_eq!((fs::read(folder.path(out)).unwrap(), folder.files()), (b"earlier".into(), files));
            folder.assert_refuses(&format!("{writer} /dev/full"), 2, "/dev/full: No space left");
        }
    }

    #[test]
    fn links_and_permissions_are_respected() {
        let folder = Folder::with_samples(&[SAMPLE]);
        let (link, target) = (folder.path("link"), folder.path("target"));
        symlink("target", &link).unwrap();
        for writer in WRITERS {
            fs::write(&target, "earlier").unwrap();
            fs::set_permissions(&target, Permissions::from_mode(0o440)).unwrap();
            folder.assert_refuses(&format!("{writer} link"), 2, "link: the file is read-only");
            fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
            folder.succeeds(&format!("{writer} link"));
            let written = fs::metadata(&target).unwrap();
            assert!(link.is_symlink() && written.len() > 1024 && written.permissions().mode() & 0o777 == 0o640);
        }
        symlink(SAMPLE, folder.path("input")).unwrap();
        folder.assert_refuses(&format!("{} input", WRITERS[0]), 2, "the same file as an input");
    }

    #[test]
    fn standard_output_gets_the_file_and_nothing_else() {
        let folder = Folder::with_samples(&[SAMPLE]);
        for writer in WRITERS {
            let both = format!("$0 {writer} /dev/stdout > redirected && $0 {writer} /dev/stdout | cat > piped");
            folder.shell(&both).assert_ends(0, "900 by 900");
            folder.succeeds(&format!("{writer} named"));
            let [named, redirected, piped] =
                ["named", "redirected", "piped"].map(|f| fs::read(folder.path(f)).unwrap());
            assert!(named == redirected && named == piped, "{writer}");
        }
    }
}

#[test]
fn text_under_a_name_of_numpy_draws_a_warning() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    let warns = |arguments| folder.succeeds(arguments).stderr.contains("holds Matrix Market text");
    let misnamed = ["solve a.mtx --out x.NPZ", "inverse a.mtx --out z.npz", "generate poisson2d-2 a.npy"];
    assert_eq!(misnamed.map(warns), [true; 3]);
    assert_eq!(["solve a.mtx --out x.npy", "solve a.mtx --out x.mtx"].map(warns), [false; 2]);
}
