//! Saving an analysis or whole factors, and reading them again on any device.

mod factors;
pub(super) mod records;

use std::io::{Read, Write};
use std::path::Path;

use self::records::{Reader, Writer, damaged};
use super::{Analysis, Core, Solver};
use crate::Result;
use crate::device::{SparseContext, SparseMatrix};
use crate::matrix::market::output;
use crate::numeric::{Element, precompiled};

/// What a file holds, as its first record says.
const ANALYSIS: u64 = 0;
const FACTORS: u64 = 1;

fn read_contents(reader: &mut Reader<'_>) -> Result<u64> {
    match reader.array()? {
        [contents @ (ANALYSIS | FACTORS)] => Ok(contents),
        _ => Err(damaged("it holds neither an analysis nor factors")),
    }
}

impl Analysis {
    /// Writes the analysis in a format that every later release reads, on any device.
    ///
    /// ```
    /// use sparsefront::{Analysis, Options, Ordering, Solver, SparseContext, model};
    ///
    /// let (context, mut file) = (SparseContext::new()?, Vec::new());
    /// let a = context.upload(&model::poisson2d(30)?)?;
    /// Analysis::new(&context, &a, &Ordering::Auto)?.save(&mut file)?;
    ///
    /// let analysis = Analysis::load(&context, &a, &file[..])?;
    /// let mut solver = Solver::with_options(&context, &a, Options::new().analysis(&analysis))?;
    /// solver.factorize()?;
    /// assert_eq!(solver.report().analyses, 0);
    /// # Ok::<(), sparsefront::Error>(())
    /// ```
    pub fn save(&self, mut writer: impl Write) -> Result<()> {
        self.save_to(&mut writer)
    }

    /// As [`save`](Self::save), to a file. If that fails, an old file at the path stays whole.
    pub fn save_to_file(&self, path: impl AsRef<Path>) -> Result<()> {
        output::save(path.as_ref(), |file| self.save(file))
    }

    /// Reads a saved analysis, or the analysis that saved factors begin with. The matrix must have the pattern that it was
    /// made for. Nothing past the analysis is read.
    pub fn load<T: Element>(context: &SparseContext, a: &SparseMatrix<T>, mut reader: impl Read) -> Result<Self> {
        let mut reader = Reader::open(&mut reader)?;
        read_contents(&mut reader)?;
        Self::read(context, &a.host().pattern, &mut reader)
    }

    fn save_to(&self, stream: &mut dyn Write) -> Result<()> {
        let mut writer = Writer::begin(stream)?;
        writer.record(&[ANALYSIS])?;
        self.write(None, &mut writer)?;
        Ok(writer.flush()?)
    }
}

impl<T: Element> Solver<T> {
    /// Writes the current factors with their analysis, in a format that every later release reads, on any device. They are
    /// made first if need be, and must have the form of [explicit ones](Self#partial-results). The matrix itself is not written.
    pub fn save_factors(&mut self, mut writer: impl Write) -> Result<()> {
        (calls().save)(&mut self.0, &mut writer)
    }

    /// As [`save_factors`](Self::save_factors), to a file. If that fails, an old file at the path stays whole.
    pub fn save_factors_to_file(&mut self, path: impl AsRef<Path>) -> Result<()> {
        output::save(path.as_ref(), |file| self.save_factors(file))
    }

    /// Takes saved factors in place of analysing and factorizing the current values. Nothing past their end is read.
    ///
    /// The values must be those that were factorized, to within rounding. Factors that were made under
    /// [`Options::quasi_definite`](crate::Options::quasi_definite) need that option. After an error the solver still works,
    /// and factorizes when it needs to.
    pub fn load_factors(&mut self, mut reader: impl Read) -> Result<()> {
        (calls().load)(&mut self.0, &mut reader)
    }
}

/// The entry points that this crate compiles for one element type.
struct Calls<T> {
    save: fn(&mut Core<T>, &mut dyn Write) -> Result<()>,
    load: fn(&mut Core<T>, &mut dyn Read) -> Result<()>,
}

impl<T: Element> Calls<T> {
    const ALL: Self = Self {
        save: |core, stream| {
            core.require_panels("saving the factors")?;
            let mut writer = Writer::begin(stream)?;
            core.write_factors(&mut writer)?;
            Ok(writer.flush()?)
        },
        load: |core, stream| core.load_factors(&mut Reader::open(stream)?),
    };
}

precompiled!(calls, Calls);
