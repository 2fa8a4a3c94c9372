//! The memory that the system can still give this process, within the limits of its control groups.
//!
//! A container, a Slurm job and a systemd unit each limit a group, which may be the process's own or any above it.

use std::fs;
use std::path::Path;

use sysinfo::System;

/// Free bytes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FreeMemory {
    pub memory: u64,
    /// The memory and the swap together.
    pub with_swap: u64,
}

impl FreeMemory {
    /// What is free now, unless the system does not say.
    pub fn on_host() -> Option<Self> {
        let mut system = System::new();
        system.refresh_memory();
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let free =
            || within_groups(system.available_memory(), system.free_swap(), &groups, Path::new("/sys/fs/cgroup"));
        (system.total_memory() > 0).then(free)
    }
}

/// Lowers the system's free `memory` and `swap` to what the groups allow. `groups` has a line such as `0::/job` for the
/// second version of control groups, or `4:memory:/job` for the first.
fn within_groups(mut memory: u64, mut swap: u64, groups: &str, mount: &Path) -> FreeMemory {
    let mut both = u64::MAX;
    for (controllers, group) in groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/")) {
        let is_first_version = controllers.split(',').any(|controller| controller == "memory");
        if !(is_first_version || controllers.is_empty()) {
            continue;
        }
        // A container sees its own group as the root, and then the deeper folders are missing.
        for folder in Path::new(group).ancestors().map(|group| mount.join(controllers).join(group)) {
            let read = |name: &str| fs::read_to_string(folder.join(format!("memory.{name}"))).unwrap_or_default();
            let left = |limit: &str, used: &str, cached: u64| {
                let used = read(used).trim().parse().unwrap_or(0_u64).saturating_sub(cached);
                read(limit).trim().parse().map_or(u64::MAX, |limit: u64| limit.saturating_sub(used))
            };
            let cached = cached_files(&read("stat"), if is_first_version { "total_" } else { "" });
            if is_first_version {
                memory = memory.min(left("limit_in_bytes", "usage_in_bytes", cached));
                both = both.min(left("memsw.limit_in_bytes", "memsw.usage_in_bytes", cached));
            } else {
                memory = memory.min(left("max", "current", cached));
                swap = swap.min(left("swap.max", "swap.current", 0));
            }
        }
    }
    FreeMemory { memory: memory.min(both), with_swap: both.min(memory.saturating_add(swap)) }
}

/// The bytes of cached files in a group's statistics. They count as used, but are given up on demand.
fn cached_files(statistics: &str, prefix: &str) -> u64 {
    let counts = statistics.lines().filter_map(|line| line.strip_prefix(prefix)?.split_once(' '));
    counts.filter(|(name, _)| ["active_file", "inactive_file"].contains(name)).flat_map(|(_, n)| n.parse::<u64>()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The free memory, and that with swap, on a machine that has 1,000 and 500 bytes of them.
    fn free(groups: &str, files: &[(&str, &str)]) -> [u64; 2] {
        let mount = tempfile::tempdir().unwrap();
        for (path, text) in files.iter().map(|(path, text)| (mount.path().join(path), text)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let FreeMemory { memory, with_swap } = within_groups(1000, 500, groups, mount.path());
        [memory, with_swap]
    }

    #[test]
    fn a_limit_on_the_job_holds_for_its_steps() {
        let job = [
            ("slurm/job/memory.max", "300"),
            ("slurm/job/memory.current", "120"),
            ("slurm/job/memory.stat", "anon 70\nactive_file 20\ninactive_file 30"),
            ("slurm/job/step/memory.max", "max"),
            ("slurm/job/step/memory.swap.max", "0"),
        ];
        assert_eq!(free("0::/slurm/job/step\n", &job), [230, 230]);
        assert_eq!(free("0::/slurm/job\n", &job), [230, 730]);
        assert_eq!(free("0::/other\n", &job), [1000, 1500]);
        assert_eq!(free("", &job), [1000, 1500]);
    }

    #[test]
    fn the_first_version_limits_memory_and_swap_together() {
        let container = [
            ("memory/memory.limit_in_bytes", "400"),
            ("memory/memory.usage_in_bytes", "150"),
            ("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 50"),
            ("memory/memory.memsw.limit_in_bytes", "600"),
            ("memory/memory.memsw.usage_in_bytes", "170"),
        ];
        assert_eq!(free("5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/\n", &container), [300, 480]);
    }
}
