//! From values to a recipe for a back end: choosing a strategy, and keeping an analysis that serves it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Analysis, Strategy, Subject, among_ranks};
use crate::backend::{PivotOrder, Setup, Values};
use crate::device::SparseContext;
use crate::matrix::{Index, Pattern};
use crate::numeric::{Element, Kind};
use crate::order::{Ordering, Pivots, Request, is_wide_mesh};
use crate::solver::{Options, Route, placement};
use crate::symbolic::Plan;
use crate::{Result, cuda};

/// Everything that a back end is made from.
#[derive(Clone)]
pub struct Recipe {
    pub strategy: Strategy,
    pub analysis: Analysis,
}

impl Recipe {
    /// The setup for a back end that follows a plan of fronts.
    pub fn setup(&self, context: &SparseContext, options: &Options) -> Result<Setup> {
        match self.strategy.kind {
            Kind::Lu if !options.whole => {
                Ok(self.setup_with(self.analysis.fronts_for_lu(context, &options.monitor)?, options))
            }
            _ => self.whole_setup(context, options),
        }
    }

    /// The setup for a back end that may move pivots, and so needs fronts of the whole matrix.
    pub fn whole_setup(&self, context: &SparseContext, options: &Options) -> Result<Setup> {
        Ok(self.setup_with(self.analysis.fronts(context, &options.monitor)?, options))
    }

    fn setup_with(&self, plan: Arc<Plan>, options: &Options) -> Setup {
        let (Strategy { kind, scaling, .. }, monitor) = (self.strategy.clone(), options.monitor.clone());
        // Threshold pivoting, which is always scaled, has no use for the expected signs.
        let signs = options.signs.clone().filter(|_| scaling.is_none());
        Setup { plan, kind, scaling, signs, monitor }
    }

    /// Whether the two recipes would give the same back end.
    pub fn is_same(&self, Self { strategy, analysis }: &Self) -> bool {
        let scalings = [&self.strategy.scaling, &strategy.scaling].map(Option::as_deref);
        // The scaling is usually shared, which spares reading two numbers for each unknown.
        let shared = matches!(scalings, [Some(one), Some(other)] if std::ptr::eq(one, other));
        let same_strategy = self.strategy.kind == strategy.kind && (shared || scalings[0] == scalings[1]);
        Arc::ptr_eq(&self.analysis.0, &analysis.0) && same_strategy
    }
}

/// One solver's options, and the analysis that it has in use.
#[derive(Clone)]
pub struct Planner {
    /// The caller's options, less mixed precision or the route on fronts once the solver has given those up.
    pub options: Options,
    pub analysis: Option<Analysis>,
    /// The strategy for the uploaded values, from when it is chosen until there is a back end or a refusal.
    pub uploaded: Option<Strategy>,
    /// The unknowns to order last, for a Schur complement.
    pub border: Vec<Index>,
    /// The number of analyses that it has made.
    pub analyses: u64,
    /// The time of the last of them.
    pub time: Duration,
}

impl Planner {
    /// It starts with the caller's analysis, if that is of the right family for these kinds.
    pub fn new(mut options: Options, kinds: &[Kind]) -> Self {
        let analysis = options.analysis.take().filter(|analysis| analysis.qr().is_some() == (kinds == [Kind::Qr]));
        Self { options, analysis, uploaded: None, border: Vec::new(), analyses: 0, time: Duration::ZERO }
    }

    /// The analysis in use, or a new one for the uploaded values. Those may be placeholders, so their faults wait for
    /// the factorization.
    pub fn analyse<T: Element>(&mut self, kinds: &[Kind], values: &Values<T>) -> Result<Analysis> {
        if let Some(analysis) = &self.analysis {
            return Ok(analysis.clone());
        }
        let start = Instant::now();
        let strategy = match self.uploaded_strategy(kinds, values) {
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => Strategy::unscaled(if kinds == [Kind::Qr] { Kind::Qr } else { Kind::Cholesky }),
            Ok(strategy) => strategy,
        };
        self.analyse_for(&strategy, start, values)
    }

    /// The strategy for the uploaded values, which is kept for the first factorization.
    pub fn uploaded_strategy<T: Element>(&mut self, kinds: &[Kind], values: &Values<T>) -> Result<Strategy> {
        let kept = self.uploaded.take().filter(|strategy| kinds.contains(&strategy.kind));
        let strategy = kept.map_or_else(|| self.strategy(kinds, values, &values.assembled().values), Ok)?;
        Ok(self.uploaded.insert(strategy).clone())
    }

    fn strategy<T: Element>(&self, kinds: &[Kind], values: &Values<T>, slots: &[T]) -> Result<Strategy> {
        match self.options.signs {
            Some(_) => Ok(Strategy::unscaled(Kind::Hermitian)),
            None => Strategy::choose(kinds, values, slots, &self.options.monitor),
        }
    }

    /// A recipe for fronts that pivot by a threshold, which serves even a singular matrix. It replaces no analysis.
    pub fn extra_recipe<T: Element>(&mut self, kinds: &[Kind], values: &Values<T>) -> Result<Recipe> {
        let strategy = Strategy::choose(kinds, values, values.on_host()?, &self.options.monitor)?;
        if let Some(analysis) = self.analysis.clone().filter(|analysis| analysis.serves(strategy.kind)) {
            return Ok(Recipe { strategy, analysis });
        }
        let analysis = self.subject(values, &strategy.pivots, &self.options.request(&values.context)).fronts(&[])?;
        self.analyses += 1;
        Ok(Recipe { strategy, analysis })
    }

    /// The strategy for the current values. `is_first` says that there is no back end yet.
    pub fn choose<T: Element>(&mut self, kinds: &[Kind], is_first: bool, values: &Values<T>) -> Result<Strategy> {
        let from_placeholders =
            is_first && self.analyses > 0 && self.uploaded.as_ref().is_none_or(|s| s.defect.is_some());
        let strategy = match is_first && values.version() == 0 {
            true => self.uploaded_strategy(kinds, values),
            false => self.strategy(kinds, values, values.on_host()?),
        };
        let strategy = strategy?.regular()?;
        // Values that could not be factorized, such as zeros, said nothing about where the pivots are.
        self.analysis.take_if(|analysis| from_placeholders && *analysis.pivots() != strategy.pivots);
        Ok(strategy)
    }

    /// Pairs a strategy with the analysis in use or, if that cannot serve it, with a new one.
    pub fn recipe<T: Element>(&mut self, mut strategy: Strategy, start: Instant, values: &Values<T>) -> Result<Recipe> {
        let serving = self.analysis.clone().filter(|analysis| analysis.serves(strategy.kind));
        let analysis = serving.map_or_else(|| self.analyse_for(&strategy, start, values), Ok)?;
        if let Some(scaling) = strategy.scaling.as_mut().filter(|_| !self.border.is_empty()).map(Arc::make_mut) {
            // The border's factors are those of the identity, and the Schur complement is to come out unscaled.
            self.border.iter().for_each(|&k| (scaling.rows[k as usize], scaling.cols[k as usize]) = (1.0, 1.0));
        }
        Ok(Recipe { strategy, analysis })
    }

    /// Replaces the analysis by one that takes its pivots in this order, and gives the strategy with those pivots.
    pub fn follow<T: Element>(
        &mut self,
        order: PivotOrder,
        strategy: Strategy,
        values: &Values<T>,
    ) -> Result<Strategy> {
        let (start, pivots) = (Instant::now(), Arc::new(order.pivots));
        let request = Request { cover: self.options.cover.clone(), ..Ordering::Given(order.unknowns).into() };
        self.analysis = Some(self.subject(values, &pivots, &request).fronts(&[])?);
        (self.analyses, self.time) = (self.analyses + 1, start.elapsed());
        Ok(Strategy { pivots, ..strategy })
    }

    /// An analysis with the pivots of the one in use, whose fronts hold a wider pattern. It replaces nothing.
    pub fn covering<T: Element>(
        &mut self,
        cover: Arc<Pattern>,
        current: &Analysis,
        values: &Values<T>,
    ) -> Result<Analysis> {
        let request = Request { cover: Some(cover), ..self.options.fresh_request(&values.context) };
        let start = Instant::now();
        let analysis = self.subject(values, current.pivots(), &request).fronts(&[])?;
        (self.analyses, self.time) = (self.analyses + 1, start.elapsed());
        Ok(analysis)
    }

    /// Replaces the analysis by one with the strategy's pivots. The time since `start` counts as analysis.
    ///
    /// On a named GPU, other threads meanwhile compile the kernels for factors of that kind and precision.
    pub fn analyse_for<T: Element>(
        &mut self,
        Strategy { kind, pivots, .. }: &Strategy,
        start: Instant,
        values: &Values<T>,
    ) -> Result<Analysis> {
        let (options, context) = (&self.options, &values.context);
        let mut request = if *kind == Kind::Qr { options.fresh_request(context) } else { options.request(context) };
        if let Some(blocks) = &values.blocks {
            request.dissected = among_ranks::dissect(blocks, context, (&request, pivots), &options.monitor)?;
        }
        let analyse = || analyse(self.subject(values, pivots, &request), options, *kind, &self.border);
        let analysis = match context.named_gpu().filter(|_| options.route != Route::LeftLooking) {
            Some(gpu) => {
                let entries = values.pattern().entries();
                let precision = placement::likely_precision::<T>(options, *kind, gpu.info.rates, entries);
                cuda::warm_up(gpu, (precision, *kind), entries, values.map_sender(gpu), analyse)
            }
            None => analyse(),
        }?;
        (self.analyses, self.time) = (self.analyses + 1, start.elapsed());
        Ok(self.analysis.insert(analysis).clone())
    }

    fn subject<'a, T: Element>(
        &'a self,
        values: &'a Values<T>,
        pivots: &'a Arc<Pivots>,
        request: &'a Request,
    ) -> Subject<'a> {
        Subject {
            context: &values.context,
            pattern: values.whole_pattern(),
            pivots,
            request,
            monitor: &self.options.monitor,
        }
    }
}

fn analyse(subject: Subject<'_>, options: &Options, kind: Kind, border: &[Index]) -> Result<Analysis> {
    let analyse = || match kind {
        Kind::Qr => subject.qr(),
        Kind::Lu if border.is_empty() && !options.whole => subject.fronts_for_lu(),
        _ => subject.fronts(border),
    };
    if placement::left_looking_is_open(options, subject.context, kind) {
        // The left-looking route needs minimum degree, which is slow on a wide mesh and would only show it to be thick.
        let mesh = options.route == Route::Auto && is_wide_mesh(subject.pattern);
        let fronts = mesh.then(analyse).transpose()?;
        if let Some(thick) = fronts.clone().filter(placement::is_clearly_thick) {
            return Ok(thick);
        }
        let blocks = subject.blocks()?;
        return if placement::left_looking_suits(options, &blocks) {
            Ok(blocks)
        } else {
            fronts.map_or_else(analyse, Ok)
        };
    }
    analyse()
}
