//! KLU, which has one thread.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use sparsefront::Complex64;

use super::super::{Contender, Made, Problem, Result, widened};
use super::{System, require};

/// Storage for a `klu_common`, which takes under 200 bytes.
type Common = [u64; 128];
type Object = *mut c_void;
type Indices = *const c_int;

#[link(name = "klu")]
unsafe extern "C" {
    fn klu_defaults(common: *mut Common) -> c_int;
    fn klu_analyze(n: c_int, offsets: Indices, rows: Indices, common: *mut Common) -> Object;
    fn klu_factor(offsets: Indices, rows: Indices, values: *const f64, symbolic: Object, common: *mut Common)
    -> Object;
    fn klu_refactor(
        offsets: Indices,
        rows: Indices,
        values: *const f64,
        symbolic: Object,
        numeric: Object,
        common: *mut Common,
    ) -> c_int;
    fn klu_solve(
        symbolic: Object,
        numeric: Object,
        stride: c_int,
        cols: c_int,
        b: *mut f64,
        common: *mut Common,
    ) -> c_int;
    fn klu_free_numeric(numeric: *mut Object, common: *mut Common) -> c_int;
    fn klu_free_symbolic(symbolic: *mut Object, common: *mut Common) -> c_int;
}

/// Each object is null, or was made from `a`. KLU refuses a null one.
struct Klu {
    a: System,
    common: Common,
    symbolic: Object,
    numeric: Object,
}

pub fn klu(problem: &Problem) -> Made<'_> {
    let Some(a) = System::new(problem) else { return Ok(None) };
    let mut klu = Box::new(Klu { a, common: [0; _], symbolic: null_mut(), numeric: null_mut() });
    // SAFETY: `common` is large enough for the settings.
    unsafe { klu_defaults(&mut klu.common) };
    Ok(Some(klu))
}

impl Contender for Klu {
    fn reset(&mut self) -> Result {
        // SAFETY: the objects are KLU's own, and it sets them to null.
        unsafe {
            klu_free_numeric(&mut self.numeric, &mut self.common);
            klu_free_symbolic(&mut self.symbolic, &mut self.common);
        }
        Ok(())
    }

    fn analyse(&mut self) -> Result {
        let Self { a, common, .. } = self;
        // SAFETY: the arrays are compressed columns of this size.
        self.symbolic = unsafe { klu_analyze(a.n as c_int, a.offsets.as_ptr(), a.rows.as_ptr(), common) };
        require(!self.symbolic.is_null(), "klu_analyze")
    }

    fn factorize(&mut self) -> Result {
        let Self { a, common, .. } = self;
        // SAFETY: each object is null or was made from `a`.
        self.numeric =
            unsafe { klu_factor(a.offsets.as_ptr(), a.rows.as_ptr(), a.values.as_ptr(), self.symbolic, common) };
        require(!self.numeric.is_null(), "klu_factor")
    }

    fn refactor(&mut self) -> Result {
        let Self { a, common, symbolic, numeric } = self;
        // SAFETY: each object is null or was made from `a`.
        let done = unsafe {
            klu_refactor(a.offsets.as_ptr(), a.rows.as_ptr(), a.values.as_ptr(), *symbolic, *numeric, common)
        };
        require(done == 1, "klu_refactor")
    }

    fn solve(&mut self, cols: usize) -> Result {
        let Self { a, common, symbolic, numeric } = self;
        a.x[..a.n * cols].copy_from_slice(&a.b[..a.n * cols]);
        // SAFETY: each object is null or was made from `a`, and x holds `cols` columns.
        require(
            unsafe { klu_solve(*symbolic, *numeric, a.n as c_int, cols as c_int, a.x.as_mut_ptr(), common) } == 1,
            "klu_solve",
        )
    }

    fn solution(&self) -> Result<Vec<Complex64>> {
        widened(&self.a.x[..self.a.n])
    }
}

impl Drop for Klu {
    fn drop(&mut self) {
        drop(self.reset());
    }
}
