//! The kernel cache on disk only saves time: a damaged, unwritable or shared one never changes a result.
//!
//! The solver's programs take seconds to compile, so a tiny one stands in for them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs, process::Command, thread};

use super::libraries::install;
use super::{Scenario, add, gpu, in_child};
use crate::support::*;

pub const SCENARIOS: &[Scenario] = &[("run_program", run_program)];

/// Tells the child which version of the program it has.
const VERSION: &str = "SPARSEFRONT_TEST_VERSION";

pub fn register(suite: &mut Suite) {
    add(suite, "damaged_cache", damaged_cache);
    add(suite, "unwritable_cache", unwritable_cache);
    add(suite, "shared_cache", shared_cache);
    add(suite, "patch_release_has_its_own_cache", patch_release);
}

fn run_program() -> Outcome {
    let (context, version) = (gpu().builder().build()?, env::var(VERSION)?);
    let text = format!("extern \"C\" __global__ void write_version(int* to) {{ *to = {version}; }}");
    context.programs()?.add("mine", &text, &[])?;
    let (kernel, mut written) = (context.programs()?.kernel("mine", "write_version")?, context.zeros::<i32>(1));
    // SAFETY: that is the kernel's parameter.
    unsafe { context.launch(&kernel).write(&mut written).enqueue([1; 3], [1; 3]) }?;
    assert_eq!(written.to_vec()?, [version.parse::<i32>()?]);
    Ok(())
}

fn run(folder: &Path, version: &str, more: &[(&str, &OsStr)]) -> Outcome {
    in_child("run_program", &[&[("SPARSEFRONT_CACHE", folder.as_os_str()), (VERSION, version.as_ref())], more].concat())
}

/// The emulator compiles with g++, so with no PATH only the cache can supply the program.
fn run_from_cache(folder: &Path, version: &str) -> Outcome {
    run(folder, version, &[("PATH", folder.as_os_str())])
}

fn files(folder: &Path) -> Outcome<Vec<PathBuf>> {
    Ok(fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<_, _>>()?)
}

/// Runs a version of the program with an empty cache, and returns the path and contents of the one file that it leaves.
fn fill(folder: &Path, version: &str) -> Outcome<(PathBuf, Vec<u8>)> {
    run(folder, version, &[])?;
    let [path] = files(folder)?.try_into().expect("there is one file");
    Ok((path.clone(), fs::read(path)?))
}

fn damaged_cache() -> Outcome {
    let (folder, other) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let ((path, good), (_, foreign)) = (fill(folder.path(), "1")?, fill(other.path(), "2")?);
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    let damages: [(&str, &dyn Fn() -> std::io::Result<()>); 6] = [
        ("empty", &|| fs::write(&path, [])),
        ("truncated", &|| fs::write(&path, &good[..good.len() / 2])),
        ("flipped", &|| fs::write(&path, &flipped)),
        ("another program's", &|| fs::write(&path, &foreign)),
        ("a terabyte", &|| fs::File::create(&path)?.set_len(1 << 40)),
        ("a pipe", &|| Command::new("mkfifo").arg(&path).status().map(|status| assert!(status.success()))),
    ];
    for (name, damage) in damages {
        fs::remove_file(&path)?;
        damage()?;
        case(name, || run(folder.path(), "1", &[]).and_then(|()| run_from_cache(folder.path(), "1")))?;
    }

    // A folder in the file's place cannot be replaced, and the attempt must leave no temporary file behind.
    fs::remove_file(&path)?;
    fs::create_dir(&path)?;
    run(folder.path(), "1", &[])?;
    assert_eq!(files(folder.path())?, [path]);
    Ok(())
}

/// Another build of NVRTC gives the same major and minor version.
fn patch_release() -> Outcome {
    let (cache, other) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (copy, in_other) = (other.path().join("libnvrtc.so.13"), [("SPARSEFRONT_CUDA_PATH", other.path().as_os_str())]);
    fill(cache.path(), "1")?;
    install("libnvrtc.so.13", &copy)?;
    run(cache.path(), "1", &in_other)?;
    assert_eq!(files(cache.path())?.len(), 1);
    fs::write(&copy, [fs::read(&copy)?, vec![0; 8]].concat())?;
    run(cache.path(), "1", &in_other)?;
    assert_eq!(files(cache.path())?.len(), 2);
    Ok(())
}

/// Permissions do not stop root, but a file in place of a folder does.
fn unwritable_cache() -> Outcome {
    let (file, home) = (tempfile::NamedTempFile::new()?, tempfile::tempdir()?);
    run(&file.path().join("cache"), "1", &[])?;
    // An empty name does not mean the working folder.
    run(Path::new(""), "1", &[("XDG_CACHE_HOME", home.path().as_os_str())])?;
    run_from_cache(&home.path().join("sparsefront"), "1")
}

/// Processes of two versions make and fill one folder at once.
fn shared_cache() -> Outcome {
    let parent = tempfile::tempdir()?;
    let folder = &parent.path().join("new/cache");
    thread::scope(|scope| {
        let children = ["1", "2", "1", "2"].map(|version| scope.spawn(move || run(folder, version, &[])));
        children.into_iter().try_for_each(|child| child.join().unwrap())
    })?;
    ["1", "2"].into_iter().try_for_each(|version| run_from_cache(folder, version))?;

    // Whoever may read a plain file may read these.
    let plain = fs::File::create(parent.path().join("plain"))?.metadata()?.permissions();
    let found: Result<Vec<_>, _> =
        files(folder)?.iter().map(|path| fs::metadata(path).map(|m| m.permissions())).collect();
    assert_eq!(found?, [plain.clone(), plain]);
    Ok(())
}
