//! The choice between factors in single and in double precision, for a system in double.
//!
//! Single precision makes a factorization cheaper and each solve dearer, since answers then need refinement. Left to itself,
//! the solver takes it only on a GPU that is slow in double precision, and only where a model of both costs predicts a gain.

use crate::backend::Setup;
use crate::device::Rates;
use crate::numeric::{Element, Kind, Number, Precision};
use crate::solver::Options;

/// A card is slow in double precision if single is at least this many times as fast. NVIDIA's ratios are 2, 32 and 64.
const SLOW_RATIO: u64 = 16;

/// The passes over single-precision factors that go with one factorization: two for the test solve and three for an answer.
/// 3D Poisson problems of one and two million unknowns take that many.
const PASSES: f64 = 5.0;

/// The seconds of a pass beyond its arithmetic and its bytes. On an H100 a whole pass takes 0.1 to 0.2 ms on meshes of 10⁴ unknowns.
const PASS_LATENCY: f64 = 200e-6;

/// The predicted saving must be this many times the predicted cost, since the model knows only a card's peak rates.
const MARGIN: f64 = 2.0;

/// The flops of single precision for each byte, on a card whose driver gives no rate for its memory. An estimate.
const FLOPS_PER_BYTE: u64 = 64;

/// A matrix with this many entries is likely to gain on a slow card. An estimate, between 3D meshes and 2D ones.
const LIKELY_TO_GAIN: usize = 200_000;

/// The precision of fronts.
#[derive(Clone, Copy)]
pub enum Choice {
    /// That of the system.
    Full,
    /// Single, as the caller asked.
    Asked,
    /// Single, as the model chose.
    Automatic(Tradeoff),
}

impl Choice {
    /// The choice for fronts on a GPU with these rates. Without rates it is the choice for the CPU.
    pub fn new<T: Element>(options: &Options, setup: &Setup, card: Option<Rates>) -> Self {
        if options.asks_single_precision::<T>() {
            return Self::Asked;
        }
        let tradeoff = open_on::<T>(options, card).map(|card| Tradeoff::new::<T>(setup, card));
        tradeoff.filter(Tradeoff::pays).map_or(Self::Full, Self::Automatic)
    }

    pub fn is_single(self) -> bool {
        !matches!(self, Self::Full)
    }

    /// The precision of the kernels that factorize a system in `T`.
    pub fn precision<T: Element>(self) -> Precision {
        if self.is_single() { <T::Single as Number>::PRECISION } else { T::PRECISION }
    }
}

/// The likely precision of factors that are not yet planned, so that their kernels can be compiled during the analysis.
pub fn likely_precision<T: Element>(options: &Options, kind: Kind, card: Rates, entries: usize) -> Precision {
    let automatic = open_on::<T>(options, Some(card)).is_some() && entries >= LIKELY_TO_GAIN;
    let single = kind != Kind::Qr && (automatic || options.asks_single_precision::<T>());
    if single { <T::Single as Number>::PRECISION } else { T::PRECISION }
}

/// The card, if it is slow in double precision and the options leave the choice to the solver.
fn open_on<T: Element>(options: &Options, card: Option<Rates>) -> Option<Rates> {
    let is_slow = |card: &Rates| card.double_flops > 0 && card.single_flops / card.double_flops >= SLOW_RATIO;
    card.filter(is_slow).filter(|_| options.leaves_precision_open::<T>())
}

/// The predicted costs of one plan on one card, and what single precision has lost on the solves with the current factors.
#[derive(Clone, Copy)]
pub struct Tradeoff {
    /// The real flops of a factorization, and those of a pass for each right-hand side.
    flops: [f64; 2],
    /// The real numbers that a pass reads.
    numbers: f64,
    card: Rates,
    lost_seconds: f64,
}

impl Tradeoff {
    fn new<T: Element>(Setup { plan, kind, .. }: &Setup, card: Rates) -> Self {
        let (parts, entries) = (if T::IS_COMPLEX { 2.0 } else { 1.0 }, plan.factor_entries as f64);
        let flops = [kind.sides() as f64 * plan.flops, 4.0 * entries].map(|flops| parts * parts * flops);
        let bytes = if card.bytes > 0 { card.bytes } else { card.single_flops / FLOPS_PER_BYTE };
        Self { flops, numbers: 2.0 * parts * entries, card: Rates { bytes, ..card }, lost_seconds: 0.0 }
    }

    /// The rate of arithmetic and the bytes of a number, in single precision and then in double.
    fn precisions(&self) -> [(f64, f64); 2] {
        [(self.card.single_flops as f64, 4.0), (self.card.double_flops as f64, 8.0)]
    }

    /// The seconds of a factorization's arithmetic, in single precision and in double.
    fn factorization(&self) -> [f64; 2] {
        self.precisions().map(|(rate, _)| self.flops[0] / rate)
    }

    /// The seconds by which so many passes in single precision take longer than one in double. They may be negative.
    fn cost_of_passes(&self, passes: f64, columns: usize) -> f64 {
        let [single, double] = self.precisions().map(|(rate, bytes)| {
            PASS_LATENCY
                + f64::max(columns as f64 * self.flops[1] / rate, bytes * self.numbers / self.card.bytes as f64)
        });
        passes * single - double
    }

    fn pays(&self) -> bool {
        let [single, double] = self.factorization();
        double - single > MARGIN * self.cost_of_passes(PASSES, 1).max(PASS_LATENCY)
    }

    pub fn forget_losses(&mut self) {
        self.lost_seconds = 0.0;
    }

    pub fn count_solve(&mut self, refinement_steps: u32, columns: usize) {
        self.lost_seconds += self.cost_of_passes(f64::from(refinement_steps + 1), columns);
    }

    /// Whether the solves with one set of factors have lost as much as a factorization in double precision costs.
    pub fn is_spent(&self) -> bool {
        self.lost_seconds > self.factorization()[1]
    }
}
