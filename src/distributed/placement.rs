//! Dividing a tree among the ranks, and giving this rank's part to its GPU or its CPU.

use std::sync::Arc;

use bytemuck::cast_slice;

use crate::backend::{Setup, Worker};
use crate::cpu::RankOnCpu;
use crate::cuda::Tuning;
use crate::cuda::divided::RankOnGpu;
use crate::cuda::divided::memory::{self, Beside, Planned};
use crate::cuda::programs::WIDE;
use crate::device::{Device, FreeMemory, SparseContext};
use crate::matrix::Index;
use crate::numeric::Element;
use crate::ranks::{Ranks, RowBlocks};
use crate::symbolic::division::{Division, Part, Resources, Schedule};
use crate::{Error, Memory, Result};

/// The options that concern a rank on a GPU.
#[derive(Clone, Copy)]
pub struct Settings {
    pub tuning: Tuning,
    pub out_of_core: bool,
}

/// This rank's part, ready to factorize.
pub struct Placed<T> {
    pub worker: Box<dyn Worker<T>>,
    pub part: Arc<Part>,
    pub schedule: Arc<Schedule>,
    pub device: Device,
    /// Several right-hand sides are padded to a multiple of this, which is more than 1 if any rank is on a GPU.
    pub granule: usize,
}

/// Places this rank's part, and lists the slots of the whole pattern that it needs. The ranks' devices may differ.
pub fn place<T: Element>(
    context: &SparseContext,
    blocks: &RowBlocks,
    setup: &Setup,
    settings: Settings,
) -> Result<(Placed<T>, Vec<Index>)> {
    let (ranks, parts, slots) = (&blocks.ranks, blocks.ranks.size(), blocks.pattern.entries());
    ranks.synchronize("dividing the tree", crc32fast::hash(cast_slice(&setup.plan.order)) as usize)?;
    // A part's values are not known before the division, but are seldom twice its share.
    let beside = Beside::of_other::<T>(slots.min(2 * slots / parts), false);
    let budget = |free| memory::budget::<T>(setup, beside, (parts, free), &settings.tuning);
    let gpu = context.gpu().map(|gpu| gpu.free_bytes().and_then(budget).map(|budget| (gpu, budget))).transpose()?;
    let on_cpu = Resources { parts, pool: usize::MAX, widest: RankOnCpu::<T>::WIDEST };
    let own = gpu.map_or(on_cpu, |(_, budget)| memory::resources::<T>(setup, beside, parts, budget));
    let all = ranks.gather("the ranks' resources", [own.pool, own.widest, gpu.map_or(1, |_| WIDE)])?;
    let [pool, widest] = [0, 1].map(|field| all.iter().map(|rank| rank[field]).min().unwrap_or(0));
    let granule = all.iter().map(|rank| rank[2]).max().unwrap_or(1);
    let mut part =
        Part::new(&setup.plan, &Division::new(&setup.plan, Resources { parts, pool, widest })?, ranks.rank())?;
    let used = part.compress_slots(slots)?;
    let placed = match gpu {
        Some((gpu, budget)) => {
            let memory = (Beside::of_other::<T>(used.len(), false), budget);
            let planned = context.on_threads(|| {
                Planned::new::<T>(setup, part, settings.tuning.on(gpu, T::PRECISION), memory, settings.out_of_core)
            })?;
            check_host_memory(ranks, planned.host_bytes::<T>(setup), Memory::Pinned)?;
            let (part, schedule) = (planned.part.clone(), planned.schedule.clone());
            let worker = Box::new(RankOnGpu::new(gpu, setup, planned, used.len(), ranks.is_cuda_aware())?);
            Placed { worker, part, schedule, device: Device::Cuda(gpu.info.ordinal), granule }
        }
        None => {
            let schedule = Schedule::new(&part, usize::MAX, RankOnCpu::<T>::WORK_SPACE).expect("the pool has no limit");
            check_host_memory(ranks, RankOnCpu::<T>::pool_bytes(setup.kind, &schedule), Memory::Host)?;
            let (part, schedule) = (Arc::new(part), Arc::new(schedule));
            Placed {
                worker: Box::new(RankOnCpu::new(context, setup, &part, &schedule)?),
                part,
                schedule,
                device: Device::Cpu,
                granule,
            }
        }
    };
    Ok((placed, used))
}

/// Fails unless this rank's machine has the memory that all its ranks are about to take. Swap cannot hold pinned memory.
fn check_host_memory(ranks: &Ranks, own: u64, memory: Memory) -> Result<()> {
    let free = FreeMemory::on_host().map(|free| if memory == Memory::Pinned { free.memory } else { free.with_swap });
    let machine = u64::from(crc32fast::hash(sysinfo::System::host_name().unwrap_or_default().as_bytes()));
    let all = ranks.gather("the ranks' needs of host memory", [machine, own])?;
    let needed = all.iter().filter(|rank| rank[0] == machine).map(|rank| rank[1]).sum();
    match free {
        Some(free) if own > 0 && free < needed => Err(Error::OutOfMemory { memory, needed, free: Some(free) }),
        _ => Ok(()),
    }
}
