//! Which devices and libraries this process can use, and what [`Device::Auto`] may choose.
//!
//! ```
//! for status in sparsefront::runtime::devices() {
//!     println!("{}: {}", status.device, status.obstacle.as_deref().unwrap_or("usable"));
//! }
//! ```

use std::{env, sync::Arc, sync::Mutex};

use super::choice::Device;
use super::compile::Target;
pub(crate) use super::driver::health::note_failure;
use super::driver::health::obstacle;
pub use super::driver::health::{disable_gpu, enable_gpu};
use super::driver::sync::lock;
use super::driver::{GpuInfo, driver_gpus};
use super::gpu::Gpu;
pub use super::libraries::{LibraryInfo, libraries};
pub use super::loading::look_in;
use crate::{Error, Result};

/// The environment variable that forces a device, unless the program has called [`force`].
const VARIABLE: &str = "SPARSEFRONT_DEVICE";

static FORCED: Mutex<Option<Device>> = Mutex::new(None);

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
        obstacle: Target::of(&info).err().map(|error| error.to_string()).or_else(|| obstacle(info.ordinal)),
        info: Some(info),
    };
    let mut all = match driver_gpus() {
        Ok(all) if all.is_empty() => absent("the driver found no GPU".into()),
        Ok(all) => all.into_iter().map(status).collect(),
        Err(error) => absent(error.to_string()),
    };
    all.insert(0, DeviceStatus { device: Device::Cpu, info: None, obstacle: None });
    all
}

/// Makes new contexts that ask for [`Device::Auto`] name this device instead, whatever `SPARSEFRONT_DEVICE` says.
/// Forcing `Auto` gives them their choice back.
pub fn force(device: Device) {
    *lock(&FORCED) = Some(device);
}

/// The device that a context gets when it asks for the automatic one.
pub(super) fn forced() -> Result<Device> {
    match (*lock(&FORCED), env::var_os(VARIABLE).filter(|text| !text.is_empty())) {
        (Some(device), _) => Ok(device),
        (None, Some(text)) => {
            text.to_string_lossy().parse().map_err(|error| Error::Invalid(format!("{VARIABLE} names an {error}")))
        }
        (None, None) => Ok(Device::Auto),
    }
}

/// Opens the first usable GPU, passing over any that fail to open.
pub(super) fn choose() -> Option<Arc<Gpu>> {
    devices().into_iter().find_map(|status| {
        let Device::Cuda(ordinal) = status.device else { return None };
        let opened = status.obstacle.map_or_else(|| Gpu::open(ordinal), |cause| Err(Error::Unavailable(cause)));
        opened.inspect_err(|error| tracing::info!("passing over cuda:{ordinal}: {error}")).ok()
    })
}
