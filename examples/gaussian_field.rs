//! Fits a spatial Gaussian model, and then samples it and finds its variances: `cargo run --example gaussian_field`.
//!
//! A field x on a mesh has the precision matrix Q = a I + c L, for the mesh's Laplacian L. Half of its nodes are observed
//! with noise. Given the data y, the field is Gaussian too, with the precision P = Q + Hᵀ H / σ² and the mean P⁻¹ b, for
//! b = Hᵀ y / σ². The two parameters minimize minus twice the logarithm of the marginal likelihood, which but for a constant is
//!
//! ```text
//!   log det P − log det Q − bᵀ P⁻¹ b
//! ```

use sparsefront::{Places, Result, Solver, SparseContext, Triplets, model};

const SIDE: usize = 60;
const NODES: usize = SIDE * SIDE;
const NOISE: f64 = 0.1;
/// The parameters a and c that the data come from.
const TRUTH: [f64; 2] = [0.5, 4.0];

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn is_observed(node: usize) -> bool {
    (node / SIDE + node % SIDE).is_multiple_of(2)
}

struct Model {
    /// The values of I, of L and of Hᵀ H / σ², for each entry of the mesh's matrix.
    terms: [Vec<f64>; 3],
    prior: Solver<f64>,
    posterior: Solver<f64>,
}

impl Model {
    fn new(context: &SparseContext, mesh: &Triplets<f64>) -> Result<Self> {
        let diagonal =
            |value: &dyn Fn(usize) -> f64| mesh.iter().map(|(i, j, _)| if i == j { value(i) } else { 0.0 }).collect();
        let terms =
            [diagonal(&|_| 1.0), mesh.values.clone(), diagonal(&|node| f64::from(is_observed(node)) / NOISE.powi(2))];
        let matrix = context.upload(mesh)?;
        Ok(Self { terms, prior: Solver::new(context, &matrix)?, posterior: Solver::new(context, &matrix)? })
    }

    fn set_parameters(&mut self, [a, c]: [f64; 2]) -> Result<()> {
        let [identity, laplacian, data] = &self.terms;
        let prior: Vec<f64> = identity.iter().zip(laplacian).map(|(i, l)| a * i + c * l).collect();
        self.posterior.refactor(&prior.iter().zip(data).map(|(q, h)| q + h).collect::<Vec<_>>())?;
        self.prior.refactor(&prior)
    }

    /// The loss for each node, and its gradient with respect to the logarithms of the parameters.
    fn loss(&mut self, logarithms: [f64; 2], b: &[f64]) -> Result<(f64, [f64; 2])> {
        let parameters = logarithms.map(f64::exp);
        self.set_parameters(parameters)?;
        let mean = self.posterior.solve(b)?;
        let loss = self.posterior.determinant()?.log_modulus - self.prior.determinant()?.log_modulus - dot(b, &mean);
        // Each of these has a derivative for every entry, and the entries are linear in the parameters.
        let (of_p, of_q) = (self.posterior.log_determinant_gradient()?, self.prior.log_determinant_gradient()?);
        let of_fit = self.posterior.gradient(b, &mean, b)?.values;
        let slope = |term: &[f64]| dot(&of_p, term) - dot(&of_q, term) - dot(&of_fit, term);
        Ok((loss / NODES as f64, [0, 1].map(|k| parameters[k] * slope(&self.terms[k]) / NODES as f64)))
    }
}

fn main() -> Result<()> {
    let mut model = Model::new(&SparseContext::new()?, &model::poisson2d(SIDE)?)?;
    // A draw for Q = I is white noise.
    model.set_parameters([1.0, 0.0])?;
    let errors = model.prior.sample(1, 1)?;
    model.set_parameters(TRUTH)?;
    let field = model.prior.sample(2, 1)?;
    let datum =
        |node: usize| if is_observed(node) { (field[node] + NOISE * errors[node]) / NOISE.powi(2) } else { 0.0 };
    let b: Vec<f64> = (0..NODES).map(datum).collect();

    // Gradient descent, with a step that grows while the loss falls.
    let (mut at, mut step) = ([0.0; 2], 1.0);
    let (mut loss, mut slope) = model.loss(at, &b)?;
    for _ in 0..200 {
        let next = [0, 1].map(|k| at[k] - step * slope[k]);
        match model.loss(next, &b)? {
            (lower, there) if lower < loss => (at, loss, slope, step) = (next, lower, there, 1.5 * step),
            _ => step /= 3.0,
        }
        if slope[0].hypot(slope[1]) < 1e-4 {
            break;
        }
    }
    let [a, c] = at.map(f64::exp);
    println!("fitted a = {a:.2} and c = {c:.2}, where the truth is {TRUTH:?}");
    assert!((c / TRUTH[1] - 1.0).abs() < 0.15 && (a / TRUTH[0] - 1.0).abs() < 0.6);

    model.set_parameters([a, c])?;
    let (mean, variances) = (model.posterior.solve(&b)?, model.posterior.inverse(Places::Diagonal)?);
    let deviations = model.posterior.sample(3, 100)?;
    let (exact, sampled) = (variances.iter().sum::<f64>(), dot(&deviations, &deviations) / 100.0);
    println!("mean posterior variance {:.4}, and {:.4} from 100 samples", exact / NODES as f64, sampled / NODES as f64);
    let covered = (0..NODES).filter(|&node| (field[node] - mean[node]).abs() < 1.96 * variances[node].sqrt()).count();
    println!("{:.1}% of the true field lies within the 95% intervals", 100.0 * covered as f64 / NODES as f64);
    assert!((sampled / exact - 1.0).abs() < 0.02 && (covered as f64 / NODES as f64 - 0.95).abs() < 0.02);
    Ok(())
}
