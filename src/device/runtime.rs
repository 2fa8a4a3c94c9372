//! Which devices this process can use, and what [`Device::Auto`] may choose.
//!
//! ```
//! for status in sparsefront::runtime::devices() {
//!     println!("{}: {}", status.device, status.obstacle.as_deref().unwrap_or("usable"));
//! }
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::{env, sync::Arc, sync::Mutex};

use super::gpu::lock;
use super::{Device, Gpu, GpuInfo, gpus};
use crate::{Error, Result};

/// Forces a device, unless the program has called [`force`].
const VARIABLE: &str = "SPARSEFRONT_DEVICE";

struct Tracker {
    forced: Option<Device>,
    disabled: BTreeSet<usize>,
    /// The first failure of each GPU.
    failed: BTreeMap<usize, String>,
}

static TRACKER: Mutex<Tracker> =
    Mutex::new(Tracker { forced: None, disabled: BTreeSet::new(), failed: BTreeMap::new() });

/// A device, and whether it can be used.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceStatus {
    /// [`Device::Cpu`] or [`Device::Cuda`].
    pub device: Device,
    /// The name, memory and capability of a GPU that the driver lists.
    pub info: Option<GpuInfo>,
    /// Why the automatic choice passes it over, or `None` if it is usable.
    pub obstacle: Option<String>,
}

/// The CPU and then every GPU. If there is none, `cuda:0` is listed with the reason. It makes no CUDA context.
pub fn devices() -> Vec<DeviceStatus> {
    let absent = |cause| vec![DeviceStatus { device: Device::Cuda(0), info: None, obstacle: Some(cause) }];
    let status = |info: GpuInfo| DeviceStatus {
        device: Device::Cuda(info.ordinal),
        obstacle: info.shortcoming().or_else(|| obstacle(info.ordinal)),
        info: Some(info),
    };
    let mut all = match gpus() {
        Ok(all) if all.is_empty() => absent("the driver found no GPU".into()),
        Ok(all) => all.into_iter().map(status).collect(),
        Err(error) => absent(error.to_string()),
    };
    all.insert(0, DeviceStatus { device: Device::Cpu, info: None, obstacle: None });
    all
}

/// Keeps the automatic choice off `cuda:N`, and refuses new contexts that name it. What is on it already goes on.
pub fn disable_gpu(ordinal: usize) {
    lock(&TRACKER).disabled.insert(ordinal);
}

/// Undoes [`disable_gpu`], and forgets that the GPU has failed.
pub fn enable_gpu(ordinal: usize) {
    let mut tracker = lock(&TRACKER);
    tracker.disabled.remove(&ordinal);
    tracker.failed.remove(&ordinal);
}

/// Makes new contexts that ask for [`Device::Auto`] name this device instead, whatever `SPARSEFRONT_DEVICE` says.
/// Forcing `Auto` gives them their choice back.
pub fn force(device: Device) {
    lock(&TRACKER).forced = Some(device);
}

/// The device that a context gets when it asks for the automatic one.
pub(super) fn forced() -> Result<Device> {
    match (lock(&TRACKER).forced, env::var_os(VARIABLE).filter(|text| !text.is_empty())) {
        (Some(device), _) => Ok(device),
        (None, Some(text)) => {
            text.to_string_lossy().parse().map_err(|error| Error::Invalid(format!("{VARIABLE} names an {error}")))
        }
        (None, None) => Ok(Device::Auto),
    }
}

pub(super) fn check_enabled(ordinal: usize) -> Result<()> {
    match lock(&TRACKER).disabled.contains(&ordinal) {
        true => Err(Error::Unavailable(format!("the program has disabled cuda:{ordinal}"))),
        false => Ok(()),
    }
}

/// Why a GPU that would do is not to be chosen.
pub(super) fn obstacle(ordinal: usize) -> Option<String> {
    let tracker = lock(&TRACKER);
    let disabled = tracker.disabled.contains(&ordinal).then(|| "the program has disabled it".into());
    disabled.or_else(|| tracker.failed.get(&ordinal).map(|cause| format!("it has failed: {cause}")))
}

/// Notes a fault of the GPU itself. A lack of memory is none, since the next problem may be smaller.
pub(crate) fn note_failure(ordinal: usize, error: &Error) {
    if matches!(error, Error::Device { cause, .. } if !cause.contains("OUT_OF_MEMORY") && !cause.contains("ALLOC_FAILED"))
    {
        lock(&TRACKER).failed.entry(ordinal).or_insert_with(|| error.to_string());
    }
}

/// The first usable GPU that opens.
pub(super) fn choose() -> Option<Arc<Gpu>> {
    devices().into_iter().find_map(|status| {
        let Device::Cuda(ordinal) = status.device else { return None };
        let opened = status.obstacle.map_or_else(|| Gpu::open(ordinal), |cause| Err(Error::Unavailable(cause)));
        opened.inspect_err(|error| tracing::info!("passing over cuda:{ordinal}: {error}")).ok()
    })
}
