//! Direct calls to the CUDA driver and to the emulator, which bypass the crate under test.

use std::ffi::{c_int, c_long};
use std::ptr;

use cudarc::driver::sys as cuda;

/// The free memory of the first GPU.
pub fn free_device_bytes() -> usize {
    let (mut device, mut context, mut free, mut total) = (0, ptr::null_mut(), 0, 0);
    // SAFETY: each call writes only through its arguments, and the retain and the push are undone.
    unsafe {
        cuda::cuDeviceGet(&mut device, 0).result().unwrap();
        cuda::cuDevicePrimaryCtxRetain(&mut context, device).result().unwrap();
        cuda::cuCtxPushCurrent_v2(context).result().unwrap();
        cuda::cuMemGetInfo_v2(&mut free, &mut total).result().unwrap();
        cuda::cuCtxPopCurrent_v2(&mut context).result().unwrap();
        cuda::cuDevicePrimaryCtxRelease_v2(device).result().unwrap();
    }
    free
}

macro_rules! emulator_exports {
    ($(fn $name:ident($($argument:ident: $type:ty)?) -> $result:ty;)*) => {$(
        pub fn $name($($argument: $type)?) -> $result {
            // SAFETY: this is the signature in tests/emulator/README.md.
            unsafe {
                let function = cuda::culib().get::<extern "C" fn($($type)?) -> $result>(stringify!($name).as_bytes());
                function.expect("libcuda is the emulator")($($argument)?)
            }
        }
    )*};
}

emulator_exports! {
    fn emulator_fail_at(call: c_long) -> ();
    fn emulator_fail_from(call: c_long) -> ();
    fn emulator_calls() -> c_long;
    fn emulator_live_objects() -> c_long;
    fn emulator_allocations() -> c_long;
    fn emulator_transfers() -> c_long;
    fn emulator_waits() -> c_long;
    fn emulator_primary_retains() -> c_int;
}
