//! Heat flow inside your own CUDA program: `cargo run --example heat [cpu|cuda]`.
//!
//! A unit square of bilinear elements is held at zero on its edge, and heated by the source f = sin πx sin πy. Each
//! backward Euler step solves (M + Δt K) u′ = M (u + Δt f), where M is the mass matrix and K the stiffness matrix.
//!
//! The program owns the CUDA context, the stream, and the kernel that builds the right-hand side. The solver only adds
//! its work to that stream, so no vector moves between host and device, and the host seldom waits.

use std::{error::Error, f64::consts::PI, sync::Arc};

use approx::assert_abs_diff_eq;
use sparsefront::cudarc::driver::{CudaContext, CudaStream};
use sparsefront::{Buffer, Counters, CudaKernel, Device, Solver, SparseContext, Triplets};

const TIME_STEP: f64 = 1e-4;

/// The host waits for the solver after this many steps. A failed solve is reported only at the next wait.
pub const STEPS_PER_WAIT: usize = 250;

/// One row of the mass and stiffness matrices in one dimension, on cells of width 1: the entries for a node's left
/// neighbour, the node itself and its right neighbour. The two-dimensional matrices are tensor products of these.
const MASS: [f64; 3] = [1.0 / 6.0, 4.0 / 6.0, 1.0 / 6.0];
const STIFFNESS: [f64; 3] = [-1.0, 2.0, -1.0];

/// The kernel that computes b = M (u + Δt f). It has one thread for each of the `side` × `side` interior nodes.
const PROGRAM: &str = r#"extern "C" __global__ void right_side(
    double* b, const double* u, const double* f, double time_step, double area, int side
) {
    const int node = blockIdx.x * blockDim.x + threadIdx.x, i = node / side, j = node % side;
    if (i >= side) return;
    double sum = 0;
    for (int p = max(i - 1, 0); p <= min(i + 1, side - 1); p++)
        for (int q = max(j - 1, 0); q <= min(j + 1, side - 1); q++)
            sum += (p == i ? 4 : 1) * (q == j ? 4 : 1) * (u[p * side + q] + time_step * f[p * side + q]);
    b[node] = sum * area / 36;
}"#;

pub struct Heat {
    solver: Solver<f64>,
    u: Buffer<f64>,
    f: Buffer<f64>,
    b: Buffer<f64>,
    /// The kernel and its stream. Without a GPU this is `None`, and a loop on the host does the kernel's work.
    gpu: Option<(CudaKernel, Arc<CudaStream>)>,
    context: SparseContext,
    side: usize,
    steps: i32,
}

/// The interior nodes that share an element with `node`, itself included. Each comes with its index into [`MASS`] and
/// [`STIFFNESS`] for each of the two dimensions.
fn neighbours(side: usize, node: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let line = move |i: usize| (0..3).filter(move |p| (1..=side).contains(&(i + p)));
    let (i, j) = (node / side, node % side);
    line(i).flat_map(move |p| line(j).map(move |q| ((i + p - 1) * side + j + q - 1, p, q)))
}

impl Heat {
    /// Sets up a square of `cells` × `cells` elements at temperature zero.
    pub fn new(device: Device, cells: usize) -> Result<Self, Box<dyn Error>> {
        let (context, gpu) = if let Device::Cuda(ordinal) = device {
            // cudarc panics if there is no driver, whereas this returns an error.
            sparsefront::gpus()?;
            let stream = CudaContext::new(ordinal)?.new_stream()?;
            let context = SparseContext::builder().adopt(&stream).build()?;
            context.programs()?.add("heat", PROGRAM, &[])?;
            let kernel = context.programs()?.kernel("heat", "right_side")?;
            (context, Some((kernel, stream)))
        } else {
            (SparseContext::builder().device(Device::Cpu).build()?, None)
        };
        let (side, width) = (cells - 1, 1.0 / cells as f64);
        let mut system = Triplets::new(side * side, side * side);
        for node in 0..side * side {
            for (other, p, q) in neighbours(side, node) {
                let stiffness = STIFFNESS[p] * MASS[q] + MASS[p] * STIFFNESS[q];
                system.push(node, other, width * width * MASS[p] * MASS[q] + TIME_STEP * stiffness);
            }
        }
        let wave = || (1..cells).map(|i| (PI * i as f64 * width).sin());
        let f = context.buffer(&wave().flat_map(|x| wave().map(move |y| x * y)).collect::<Vec<_>>())?;
        let (solver, u, b) =
            (Solver::new(&context, &context.upload(&system)?)?, context.zeros(f.len()), context.zeros(f.len()));
        Ok(Self { solver, u, f, b, gpu, context, side, steps: 0 })
    }

    /// Enqueues one time step. On a GPU it returns without waiting for the result.
    fn step(&mut self) -> sparsefront::Result<()> {
        let (side, area) = (self.side, ((self.side + 1) as f64).powi(-2));
        if let Some((kernel, _)) = &self.gpu {
            let launch = self.context.launch(kernel).write(&mut self.b).read(&self.u).read(&self.f);
            let launch = launch.value(TIME_STEP).value(area).value(side as i32);
            // SAFETY: these are the kernel's parameters, and each buffer has an element for each node.
            unsafe { launch.enqueue([(side * side).div_ceil(64) as u32, 1, 1], [64, 1, 1]) }?;
        } else {
            let (u, f) = (self.u.as_slice()?, self.f.as_slice()?);
            for (node, b) in self.b.as_mut_slice()?.iter_mut().enumerate() {
                *b = neighbours(side, node).map(|(k, p, q)| area * MASS[p] * MASS[q] * (u[k] + TIME_STEP * f[k])).sum();
            }
        }
        self.steps += 1;
        // The last argument allows one step of iterative refinement.
        self.solver.enqueue_solve(&self.b, &mut self.u, 1).map(drop)
    }

    /// Takes a first step, which sets the device up, and then `steps` more, and checks the temperatures. Returns the
    /// transfers and waits of those later steps.
    pub fn run(&mut self, steps: usize) -> Result<Counters, Box<dyn Error>> {
        self.step()?;
        self.solver.wait()?;
        let before = self.context.counters();
        for step in 1..=steps {
            self.step()?;
            if step % STEPS_PER_WAIT == 0 || step == steps {
                self.solver.wait()?;
            }
        }
        let counted = self.context.counters().since(before);
        if let Some((_, stream)) = &self.gpu {
            stream.synchronize()?;
        }

        // The source is an eigenvector of the mesh, so u stays a multiple of it, and the steps sum to a geometric
        // series. `rate` is its eigenvalue, which tends to 2π² as the mesh is refined.
        let width = 1.0 / (self.side + 1) as f64;
        let rate = 12.0 * (1.0 - (PI * width).cos()) / (2.0 + (PI * width).cos()) / (width * width);
        let amplitude = (1.0 - (1.0 + TIME_STEP * rate).powi(-self.steps)) / rate;
        for (u, f) in self.u.as_slice()?.iter().zip(self.f.as_slice()?) {
            assert_abs_diff_eq!(u / (amplitude * f), 1.0, epsilon = 1e-10);
        }
        Ok(counted)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let default = if sparsefront::gpus().is_ok_and(|all| !all.is_empty()) { Device::Cuda(0) } else { Device::Cpu };
    let mut heat = Heat::new(std::env::args().nth(1).map_or(Ok(default), |name| name.parse())?, 64)?;
    let Counters { uploads, downloads, downloaded_bytes, synchronizations, .. } = heat.run(1000)?;
    println!("1000 steps on {} gave the known answer", heat.solver.report().device);
    println!("{uploads} uploads, {downloads} downloads of {downloaded_bytes} bytes in all, {synchronizations} waits");
    Ok(())
}
