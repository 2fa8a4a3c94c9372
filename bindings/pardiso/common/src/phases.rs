//! Carrying out the phases on the caller's arrays, in one element type.

use std::collections::HashMap;
use std::sync::OnceLock;

use sparsefront::{Element, MatrixType, Options, Ordering, Places, SparseContext};

use crate::arguments::{array, array_mut, count, number, pattern, triplets};
use crate::failure::{Result, refused};
use crate::system::{Pattern, System};
use crate::{Arguments, Complement, Integer, MatrixKind, Outcome, Part, Permutation, Settings};

/// What a value of `phase` asks for, other than a release.
#[derive(Clone, Copy, Default)]
pub struct Steps {
    pub analyses: bool,
    factorizes: bool,
    solves: Option<Part>,
    inverts: bool,
}

impl Steps {
    pub fn new(phase: i64, settings: &Settings) -> Result<Self> {
        let solves = match phase {
            11 | 12 | 22 | -22 => None,
            13 | 23 | 33 => Some(settings.part),
            331 => Some(Part::Forward),
            332 => Some(Part::Diagonal),
            333 => Some(Part::Backward),
            _ => return Err(refused(format!("there is no phase {phase}"))),
        };
        let factorizes = matches!(phase, 12 | 13 | 22 | 23) || (phase == 33 && settings.solves_with_new_values);
        Ok(Self { analyses: matches!(phase, 11..=13), factorizes, solves, inverts: phase == -22 })
    }
}

/// All that a handle holds once it has been analysed.
pub struct Analysed<T> {
    pattern: Pattern<T>,
    /// The arrays `ia` and `ja` as they were given, which every later factorization must repeat.
    indices: [Vec<i64>; 2],
    /// The matrices, by `mnum`.
    systems: HashMap<i64, System<T>>,
}

/// All handles share the context, so that the automatic device adds up their work and starts CUDA once.
fn context() -> Result<SparseContext> {
    static CONTEXT: OnceLock<sparsefront::Result<SparseContext>> = OnceLock::new();
    Ok(CONTEXT.get_or_init(SparseContext::new).clone()?)
}

impl<T: Element> Analysed<T> {
    /// Phase 1. A caller may pass no values yet.
    ///
    /// # Safety
    /// The arguments must be as the manual says, with `T` as the type of the values.
    pub unsafe fn new<I: Integer>(
        call: &Arguments<I>,
        kind: MatrixKind,
        settings: &Settings,
        outcome: &mut Outcome,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let (n, origin, context) = (count(call.n, "n")?, settings.origin, context()?);
            let indices = pattern(n, call.ia, call.ja, origin)?;
            let has_values = number(call.phase, "phase")? != 11 || (settings.analyses_values && !call.a.is_null());
            let entries = indices[1].len();
            let values =
                if has_values { array(call.a.cast::<T>(), entries, "a")? } else { &vec![T::default(); entries] };
            let matrix = context.upload(&triplets(kind, indices, values, origin)?)?;

            let chosen = match settings.complement {
                Complement::None => None,
                Complement::Marked => {
                    let marks = array(call.perm, n, "perm")?;
                    Some((0..n).filter(|&unknown| marks[unknown].into() == 1).collect())
                }
                Complement::Last(count) if count <= n => Some((n - count..n).collect()),
                Complement::Last(count) => {
                    return Err(refused(format!("a Schur complement of {count} rows is larger than n")));
                }
            };
            let mut options = Options::new().matrix_type(kind.declared);
            // A zero in `iparm` is the default, and so leaves the choice to the solver.
            if settings.mixed_precision {
                options = options.mixed_precision(true);
            } else if kind.declared == MatrixType::Hermitian || settings.wants_determinant {
                // The inertia and the determinant would end single precision after its first factorization.
                options = options.mixed_precision(false);
            }
            if settings.best_effort && chosen.is_none() {
                options = options.best_effort(kind.recovery());
            }
            if chosen.is_some() && settings.permutation != Permutation::Unused {
                return Err(refused("iparm(5) cannot be used with a Schur complement"));
            } else if settings.permutation == Permutation::Given {
                let from_zero = |&index: &I| index.into().wrapping_sub(origin as i64) as usize;
                options =
                    options.ordering(Ordering::Given(array(call.perm, n, "perm")?.iter().map(from_zero).collect()));
            }

            let (mut pattern, mut first) = (Pattern { context, matrix, kind, options, chosen }, System::default());
            if pattern.chosen.is_none() {
                let analysis = first.solver(&pattern)?.analyse()?;
                if settings.permutation == Permutation::Returned {
                    let returned =
                        analysis.permutation().into_iter().map(|unknown| I::saturated((unknown + origin) as i64));
                    array_mut(call.perm, n, "perm")?
                        .iter_mut()
                        .zip(returned)
                        .for_each(|(place, unknown)| *place = unknown);
                }
                // The analysis counts L alone.
                let (sides, lower) = (if kind.symmetry.is_some() { 1 } else { 2 }, analysis.factor_entries());
                let factor_entries = sides * lower - (sides - 1) * n as u64;
                (outcome.factor_entries, outcome.flops) = (Some(factor_entries), Some(sides as f64 * analysis.flops()));
                outcome.memory_bytes = Some(factor_entries * size_of::<T>() as u64);
                pattern.options = pattern.options.analysis(&analysis);
            }
            let indices = indices.map(|list| list.iter().map(|&index| index.into()).collect());
            Ok(Self { pattern, indices, systems: [(number(call.mnum, "mnum")?, first)].into() })
        }
    }

    /// The phases after the first.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    pub unsafe fn run<I: Integer>(
        &mut self,
        call: &Arguments<I>,
        steps: Steps,
        settings: &Settings,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (pattern, n, entries) = (&self.pattern, self.pattern.matrix.rows(), self.indices[1].len());
        // SAFETY: the caller's promise. b is copied before x is borrowed, since they may be one array.
        unsafe {
            if (count(call.n, "n")?, MatrixKind::new(number(call.mtype, "mtype")?)?) != (n, pattern.kind) {
                return Err(refused("n or mtype is not what it was in phase 1"));
            }
            let system = self.systems.entry(number(call.mnum, "mnum")?).or_default();
            if steps.factorizes {
                let is_same = |given, kept: &[i64], name| -> Result<bool> {
                    Ok(array::<I>(given, kept.len(), name)?
                        .iter()
                        .zip(kept)
                        .fold(true, |same, (&a, &b)| same & (a.into() == b)))
                };
                if !(is_same(call.ia, &self.indices[0], "ia")? && is_same(call.ja, &self.indices[1], "ja")?) {
                    return Err(refused("the pattern is not that of phase 1, which must run again"));
                }
                system.factorize(pattern, array(call.a.cast(), entries, "a")?, settings, outcome)?;
                let size = pattern.chosen.as_ref().map_or(0, Vec::len);
                match settings.complement {
                    Complement::Marked if steps.solves.is_none() => {
                        let (complement, x) = (system.complement()?, array_mut(call.x.cast(), size * size, "x")?);
                        x.iter_mut().enumerate().for_each(|(at, x)| *x = complement[at / size + at % size * size]);
                    }
                    Complement::Last(_) => outcome.complement_entries = Some(self.places_of_complement().count()),
                    _ => {}
                }
            }
            let system = self.systems.entry(number(call.mnum, "mnum")?).or_default();
            if steps.inverts {
                if pattern.kind.symmetry.is_none() || pattern.chosen.is_some() {
                    return Err(refused("phase -22 needs a symmetric or Hermitian mtype, and no Schur complement"));
                }
                let inverse = system.factorized()?.solver(pattern)?.inverse(Places::Pattern)?;
                array_mut(call.a.cast(), entries, "a")?.copy_from_slice(&inverse);
            }
            if let Some(part) = steps.solves {
                if let Complement::Last(_) = settings.complement {
                    return Err(refused("a solve cannot be had while iparm(38) asks for a Schur complement"));
                }
                let len = n * count(call.nrhs, "nrhs")?;
                let (mut b, x) = (
                    array(call.b.cast::<T>(), len, "b")?.to_vec(),
                    if settings.overwrites_b { call.b } else { call.x },
                );
                if settings.masks_b {
                    let marked = b.iter_mut().zip(array(call.perm, n, "perm")?.iter().cycle());
                    marked.filter(|&(_, &mark)| mark.into() != 1).for_each(|(entry, _)| *entry = T::default());
                }
                system.factorized()?.solve(
                    pattern,
                    (part, settings.operation),
                    (&b, array_mut(x.cast(), len, "x")?),
                    outcome,
                )?;
            }
        }
        Ok(())
    }

    pub fn release(&mut self, mnum: i64) {
        self.systems.remove(&mnum);
    }

    /// The rows and columns at which the Schur complement is stored as a sparse matrix, row by row.
    fn places_of_complement(&self) -> impl Iterator<Item = (usize, usize)> + use<T> {
        let (size, is_triangle) =
            (self.pattern.chosen.as_ref().map_or(0, Vec::len), self.pattern.kind.symmetry.is_some());
        (0..size).flat_map(move |row| (if is_triangle { row } else { 0 }..size).map(move |col| (row, col)))
    }

    /// Writes the Schur complement as compressed rows that count from 1.
    ///
    /// # Safety
    /// The arrays must have room for its entries, and `offsets` for one more than its rows.
    pub unsafe fn write_sparse_complement(
        &mut self,
        mnum: i64,
        values: *mut T,
        offsets: *mut i32,
        cols: *mut i32,
    ) -> Result<()> {
        let (places, entries) = (self.places_of_complement(), self.places_of_complement().count());
        let size = self.pattern.chosen.as_ref().map_or(0, Vec::len);
        let complement = self.systems.entry(mnum).or_default().factorized()?.complement()?;
        // SAFETY: the caller's promise.
        let (values, offsets, cols) = unsafe {
            (array_mut(values, entries, "s")?, array_mut(offsets, size + 1, "is")?, array_mut(cols, entries, "js")?)
        };
        offsets[0] = 1;
        for (at, (row, col)) in places.enumerate() {
            (values[at], cols[at], offsets[row + 1]) = (complement[row + col * size], col as i32 + 1, at as i32 + 2);
        }
        Ok(())
    }
}
