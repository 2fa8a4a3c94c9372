//! The flags and keys for systems that are too large for one GPU.

use crate::folder::{Folder, SMALL};

#[test]
fn a_memory_limit_is_a_size_in_any_usual_spelling() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    for size in ["8GiB", "8gib", "500MB", "1.5G", "1000000000"] {
        assert!(folder.json(&format!("solve a.mtx --memory-limit {size}"))["out_of_core"].is_null());
    }
    folder.assert_refuses("solve a.mtx --memory-limit plenty", 2, "--memory-limit");
}

#[test]
fn gpus_are_numbers_and_replace_the_device() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    folder.assert_refuses("solve a.mtx --gpus 0,first", 2, "--gpus");
    folder.assert_refuses("solve a.mtx --gpus 0,1 --device cpu", 2, "cannot be used with");
}

#[test]
fn a_mesh_needs_far_less_of_a_gpu_out_of_core() {
    let folder = Folder::with(&[]);
    folder.succeeds("generate poisson3d-32 a.mtx");
    let info = folder.json("info a.mtx");
    let [least, whole] = ["least_gpu_memory_bytes", "gpu_memory_bytes"].map(|key| info[key].as_u64().unwrap());
    assert!(least < whole / 2, "{least} of {whole}");
}
