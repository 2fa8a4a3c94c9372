//! The names of the libraries' files, and the folders in which installers put them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Library;

/// Names folders to look in first, separated as in `PATH`.
pub const VARIABLE: &str = "SPARSEFRONT_CUDA_PATH";

/// The folders below an installation that may hold libraries: those of a toolkit, and of conda on Linux and Windows.
const SUBFOLDERS: [&str; 7] = ["", "lib64", "lib", "bin/x64", "bin", "Library/bin/x64", "Library/bin"];

/// The library's name within its file's.
pub fn stem(library: Library) -> &'static str {
    match library {
        Library::Driver => "cuda",
        Library::Nvrtc => "nvrtc",
        Library::Cublas => "cublas",
        Library::Cusparse => "cusparse",
        Library::Cusolver => "cusolver",
    }
}

/// The name of the library's file in this major version of CUDA.
pub fn file_name(library: Library, cuda: u32, on_windows: bool) -> String {
    let own = match library {
        Library::Driver => 1,
        Library::Nvrtc | Library::Cublas => cuda,
        Library::Cusparse => 12,
        Library::Cusolver => cuda - 1,
    };
    match (on_windows, library) {
        (false, _) => format!("lib{}.so.{own}", stem(library)),
        (true, Library::Driver) => "nvcuda.dll".into(),
        (true, Library::Nvrtc) => format!("nvrtc64_{own}0_0.dll"),
        (true, _) => format!("{}64_{own}.dll", stem(library)),
    }
}

/// The name of NVIDIA's Python package with this library, which the driver does not have.
pub fn package(library: Library, cuda: u32) -> String {
    let prefix = if library == Library::Nvrtc { "cuda-" } else { "" };
    format!("nvidia-{prefix}{}{}", stem(library), if cuda == 12 { "-cu12" } else { "" })
}

/// The installations that the environment variable names.
pub fn named() -> Vec<PathBuf> {
    let list = env::var_os(VARIABLE).unwrap_or_default();
    env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

/// The active Python environments, then toolkits, then the user's and the system's Python packages.
pub fn usual() -> Vec<PathBuf> {
    let variables = ["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"].map(env::var_os);
    let set = variables.into_iter().flatten().filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let user = dirs::home_dir().map(|home| home.join(".local"));
    let system = ["/usr/local/cuda", "/opt/cuda", "/usr/local"].map(PathBuf::from).into_iter().filter(|_| cfg!(unix));
    set.chain(system).chain(user).collect()
}

/// The folders of an installation that may hold libraries. It may be a folder of libraries, a toolkit, a Python or conda
/// environment, or a folder of Python packages.
pub fn folders(root: &Path) -> Vec<PathBuf> {
    let pythons =
        ["lib", "lib64"].into_iter().flat_map(|lib| entries(&root.join(lib), "python3")).chain([root.join("Lib")]);
    let sites = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.join(site)));
    let packages = sites.chain([root.to_owned()]).flat_map(|site| entries(&site.join("nvidia"), ""));
    let of_packages = packages.flat_map(|package| ["lib", "bin/x86_64", "bin"].map(|folder| package.join(folder)));
    SUBFOLDERS.iter().map(|folder| root.join(folder)).chain(of_packages).collect()
}

/// What a folder holds under names with this start, in order. A folder that cannot be read holds nothing.
pub fn entries(folder: &Path, start: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = all.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
    let mut paths: Vec<_> = wanted.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_of_nvidias_packages() {
        for (library, cuda, linux, windows) in [
            (Library::Driver, 13, "libcuda.so.1", "nvcuda.dll"),
            (Library::Nvrtc, 12, "libnvrtc.so.12", "nvrtc64_120_0.dll"),
            (Library::Nvrtc, 13, "libnvrtc.so.13", "nvrtc64_130_0.dll"),
            (Library::Cublas, 13, "libcublas.so.13", "cublas64_13.dll"),
            (Library::Cusparse, 13, "libcusparse.so.12", "cusparse64_12.dll"),
            (Library::Cusolver, 12, "libcusolver.so.11", "cusolver64_11.dll"),
        ] {
            assert_eq!([false, true].map(|windows| file_name(library, cuda, windows)), [linux, windows]);
        }
        assert_eq!(
            [package(Library::Nvrtc, 12), package(Library::Cublas, 13)],
            ["nvidia-cuda-nvrtc-cu12", "nvidia-cublas"]
        );
    }
}
