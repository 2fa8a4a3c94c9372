//! The thresholds that choose between the GPU's algorithms.

/// Tests change these to force each algorithm on small matrices. The defaults were timed on an H100, on 2D and 3D
/// meshes of 10⁴ to 10⁶ unknowns.
#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    /// The largest front that one block factorizes in registers, at most 96. Larger ones are cut into tiles.
    pub small_front: usize,
    /// A level of up to this many fronts cannot fill the GPU, so its small ones get more threads each.
    pub few_fronts: usize,
    /// An update goes to cuBLAS from this many multiply-adds...
    pub library_work: usize,
    /// ...if its rank is at least this.
    pub library_rank: usize,
    /// The most chains of large fronts that run side by side in a level.
    pub chains: usize,
    /// A level gets one chain for each front of at least this many multiply-adds.
    pub chain_work: usize,
    /// The width, in tiles, of the diagonal blocks that are inverted for the solves: a power of two, at least 2.
    pub inverse_tiles: usize,
    /// The most elements in a panel that one block solves with.
    pub small_solve: usize,
    /// Right-hand sides go one by one while their number times the factor's entries is under this. Such a solve waits
    /// on its chain of launches, which is shorter that way.
    pub narrow_entries: u64,
    /// Whether a kernel may start while those before it still run. No limit on the size of such a kernel was faster.
    pub overlap: bool,
    /// With a progress callback, a factorization runs in parts of about this many flops. An estimate: a few
    /// milliseconds of the fastest GPUs, and a third of a second of the slowest.
    pub part_flops: f64,
    /// The most memory for a batch, whatever is free.
    pub batch_bytes: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            small_front: 96,
            few_fronts: 256,
            library_work: 1 << 34,
            library_rank: 512,
            chains: 4,
            chain_work: 1 << 22,
            inverse_tiles: 8,
            small_solve: 4096,
            narrow_entries: 1 << 21,
            overlap: true,
            part_flops: 7e10,
            batch_bytes: usize::MAX,
        }
    }
}
