//! `sparsefront devices`.

use indicatif::HumanBytes;
use sparsefront::{Device, GpuInfo, gpus};

use crate::failure::Failure;
use crate::terminal;

pub fn run() -> Result<(), Failure> {
    let threads = rayon::current_num_threads();
    let mut lines = vec![(Device::Cpu.to_string(), format!("{threads} thread{}", if threads == 1 { "" } else { "s" }))];
    match gpus() {
        Ok(all) if all.is_empty() => lines.push(("cuda".into(), "the driver found no GPU".into())),
        Ok(all) => lines.extend(all.iter().map(|gpu| (Device::Cuda(gpu.ordinal).to_string(), describe(gpu)))),
        Err(error) => lines.push(("cuda".into(), error.to_string())),
    }
    terminal::print(terminal::aligned(&lines))
}

fn describe(gpu: &GpuInfo) -> String {
    let GpuInfo { name, multiprocessors, capability: (major, minor), .. } = gpu;
    let memory = HumanBytes(gpu.memory_bytes);
    format!("{name}, {memory}, {multiprocessors} multiprocessors, compute capability {major}.{minor}")
}
