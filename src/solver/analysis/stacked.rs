//! A recipe for a block diagonal matrix, from an analysis of each block on its own thread.

use std::sync::Arc;
use std::time::Instant;

use super::{Recipe, Strategy, Structure, Subject};
use crate::Result;
use crate::backend::Values;
use crate::device::{Columns, Device, SparseMatrix};
use crate::matrix::{Index, NONE};
use crate::numeric::{Element, Kind};
use crate::order::{Ordering, Pivots, Scaling, map_in_parallel};
use crate::progress::UNMONITORED;
use crate::solver::Core;
use crate::solver::placement::Variant;
use crate::symbolic::{self, Plan};

/// Up to this many unknowns, a block's automatic ordering is minimum degree, since dissection would save too little to
/// repay its time. An estimate.
const LARGE_BLOCK: usize = 5_000;

impl<T: Element> Core<T> {
    /// Makes a back end on a GPU for a matrix with these diagonal blocks, and says whether it could. Its factors serve
    /// only through [`Self::factorize_unjudged`], since recovery cannot tell one block's fault from the whole matrix's.
    pub(crate) fn plan_blocks(&mut self, blocks: &[SparseMatrix<T>]) -> Result<bool> {
        self.plan_explicit_factors()?;
        let (start, context) = (Instant::now(), self.values.context.clone());
        self.values.expects_backend = true;
        let recipe = context.on_threads(|| self.stacked_recipe(blocks))?;
        self.planner.analysis = Some(recipe.analysis.clone());
        let placed = self.backends.replace(&self.planner.options, recipe, Variant::Planned, &mut self.values)?;
        let is_on_gpu = placed.backend.properties().device != Device::Cpu;
        (self.planner.analyses, self.planner.time) = (self.planner.analyses + 1, start.elapsed());
        self.describe();
        Ok(is_on_gpu)
    }

    /// Factorizes new values, and looks at nothing that they show. A block's faults stay within its own factors.
    pub(crate) fn factorize_unjudged(&mut self, given: Columns<'_, T>) -> Result<()> {
        self.receive(given.into_values(self.values.assembled().given)?)?;
        self.factorize_active().inspect(|()| self.describe())
    }

    fn stacked_recipe(&self, blocks: &[SparseMatrix<T>]) -> Result<Recipe> {
        let (context, kinds) = (&self.values.context, self.policy.kinds);
        let values: Vec<_> = blocks.iter().map(|block| Values::new(context, block.clone())).collect();
        let choose = |k: usize| Strategy::choose(kinds, &values[k], &values[k].assembled().values, UNMONITORED).ok();
        let chosen = map_in_parallel(blocks.len(), 1, choose);
        // The cheapest kind that suits all blocks. A complex symmetric block shares no kind but LU with a Hermitian one.
        let covers =
            |kind: Kind, own: Kind| own == kind || kind == Kind::Lu || (own, kind) == (Kind::Cholesky, Kind::Hermitian);
        let suits_all = |&kind: &Kind| chosen.iter().flatten().all(|own| covers(kind, own.kind));
        let kind = kinds.iter().copied().find(suits_all).unwrap_or(kinds[kinds.len() - 1]);
        let mut request = self.options().fresh_request(context);
        request.ordering = if request.ordering == Ordering::Auto { Ordering::MinimumDegree } else { request.ordering };
        let analyse = |k: usize| {
            self.options().monitor.poll()?;
            // Values that are at fault get any plan, and fail their checks.
            let strategy = match &chosen[k] {
                Some(own) if own.kind == kind => Some(own.clone()),
                Some(_) => Strategy::new(kind, &values[k], false, UNMONITORED).ok(),
                None => None,
            };
            let strategy = strategy.filter(|it| it.defect.is_none()).unwrap_or_else(|| Strategy::unscaled(kind));
            let is_large = blocks[k].rows() > LARGE_BLOCK;
            let own = is_large.then(|| self.options().fresh_request(context));
            let (plan, _) = symbolic::analyse(
                values[k].pattern(),
                own.as_ref().unwrap_or(&request),
                &strategy.pivots,
                UNMONITORED,
            )?;
            Ok((strategy, plan))
        };
        let parts = map_in_parallel(blocks.len(), 1, analyse).into_iter().collect::<Result<Vec<_>>>()?;

        let (mut placed, mut first, mut slots, mut pivots, mut scaling) =
            (Vec::new(), 0, 0, Vec::new(), Scaling::default());
        for ((strategy, plan), block) in parts.iter().zip(blocks) {
            placed.push((&*plan.tree, first, slots));
            pivots.extend((0..if kind == Kind::Cholesky { 0 } else { block.rows() as Index }).map(|k| {
                match &*strategy.pivots {
                    Pivots::Paired(partners) => {
                        partners[k as usize].checked_add(first).filter(|&at| at != NONE).unwrap_or(NONE)
                    }
                    other if kind == Kind::Lu => first + other.row_of(k),
                    _ => NONE,
                }
            }));
            (first, slots) = (first + block.rows() as Index, slots + block.entries() as Index);
            let own = strategy.scaling.as_deref();
            for (all, own) in
                [(&mut scaling.rows, own.map(|own| &own.rows)), (&mut scaling.cols, own.map(|own| &own.cols))]
            {
                all.extend(own.into_iter().flatten());
                all.resize(if kind == Kind::Cholesky { 0 } else { first as usize }, 1.0);
            }
        }
        let pivots = Arc::new(match kind {
            Kind::Cholesky => Pivots::Diagonal,
            Kind::Lu => Pivots::Matched(pivots),
            _ => Pivots::Paired(pivots),
        });
        let plan = Arc::new(Plan::new(Arc::new(symbolic::stack(&placed)?))?);
        let subject = Subject {
            context,
            pattern: self.values.pattern(),
            pivots: &pivots,
            request: &request,
            monitor: UNMONITORED,
        };
        let analysis =
            subject.finish(request.ordering.clone(), plan.factor_entries, plan.flops, Structure::Fronts(plan));
        let (matched, scaling) =
            (parts.iter().any(|(own, _)| own.matched), (kind != Kind::Cholesky).then(|| Arc::new(scaling)));
        Ok(Recipe { strategy: Strategy { kind, pivots, scaling, matched, defect: None }, analysis })
    }
}
