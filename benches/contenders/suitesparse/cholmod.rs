//! CHOLMOD, whose threads are those of its BLAS.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};

use sparsefront::Complex64;

use super::super::{Class, Contender, Made, Problem, Result, widened};
use super::{System, require};

/// Storage for a `cholmod_common`, which takes about 3,000 bytes.
type Common = [u64; 2048];
type Object = *mut c_void;

/// The `xtype` and `dtype` of real doubles.
const REAL_DOUBLE: [c_int; 2] = [1, 0];

/// A `cholmod_sparse`.
#[repr(C)]
struct Sparse {
    rows_cols_entries: [usize; 3],
    offsets_rows_lengths: [*const c_int; 3],
    values: [*const f64; 2],
    triangle: c_int,
    index_type: c_int,
    value_type: [c_int; 2],
    sorted_packed: [c_int; 2],
}

/// A `cholmod_dense`.
#[repr(C)]
struct Dense {
    rows_cols_entries_stride: [usize; 4],
    values: [*const f64; 2],
    value_type: [c_int; 2],
}

#[link(name = "cholmod")]
unsafe extern "C" {
    fn cholmod_start(common: *mut Common) -> c_int;
    fn cholmod_finish(common: *mut Common) -> c_int;
    fn cholmod_analyze(a: *const Sparse, common: *mut Common) -> Object;
    fn cholmod_factorize(a: *const Sparse, factor: Object, common: *mut Common) -> c_int;
    fn cholmod_solve(system: c_int, factor: Object, b: *const Dense, common: *mut Common) -> *mut Dense;
    fn cholmod_free_dense(x: *mut *mut Dense, common: *mut Common) -> c_int;
    fn cholmod_free_factor(factor: *mut Object, common: *mut Common) -> c_int;
}

/// `common` is started, and `factor` is null or was made from `a`. CHOLMOD refuses a null one.
struct Cholmod {
    a: System,
    common: Common,
    factor: Object,
}

pub fn cholmod(problem: &Problem) -> Made<'_> {
    let Some(a) = System::new(problem).filter(|_| problem.class == Class::Definite) else { return Ok(None) };
    let mut cholmod = Box::new(Cholmod { a, common: [0; _], factor: null_mut() });
    // SAFETY: `common` is large enough for the settings, and the box keeps them in place.
    unsafe { cholmod_start(&mut cholmod.common) };
    Ok(Some(cholmod))
}

impl Cholmod {
    fn lower_triangle(&self) -> Sparse {
        let System { n, offsets, rows, values, .. } = &self.a;
        Sparse {
            rows_cols_entries: [*n, *n, values.len()],
            offsets_rows_lengths: [offsets.as_ptr(), rows.as_ptr(), null()],
            values: [values.as_ptr(), null()],
            triangle: -1,
            index_type: 0,
            value_type: REAL_DOUBLE,
            sorted_packed: [1, 1],
        }
    }
}

impl Contender for Cholmod {
    fn reset(&mut self) -> Result {
        // SAFETY: `common` is started, and `factor` is null or was made from `a`. The call sets the factor to null.
        require(unsafe { cholmod_free_factor(&mut self.factor, &mut self.common) } == 1, "cholmod_free_factor")
    }

    fn analyse(&mut self) -> Result {
        // SAFETY: `common` is started, and `factor` is null or was made from `a`.
        self.factor = unsafe { cholmod_analyze(&self.lower_triangle(), &mut self.common) };
        require(!self.factor.is_null(), "cholmod_analyze")
    }

    fn factorize(&mut self) -> Result {
        // SAFETY: `common` is started, and `factor` is null or was made from `a`.
        require(
            unsafe { cholmod_factorize(&self.lower_triangle(), self.factor, &mut self.common) } == 1,
            "cholmod_factorize",
        )
    }

    fn solve(&mut self, cols: usize) -> Result {
        let System { n, b, x, .. } = &mut self.a;
        let values = [b[..*n * cols].as_ptr(), null()];
        let b = Dense { rows_cols_entries_stride: [*n, cols, *n * cols, *n], values, value_type: REAL_DOUBLE };
        // SAFETY: `common` is started, and `factor` is null or was made from `a`. b holds `cols` columns, and so does a
        // solution that is not null.
        unsafe {
            let mut solution = cholmod_solve(0, self.factor, &b, &mut self.common);
            require(!solution.is_null(), "cholmod_solve")?;
            x[..*n].copy_from_slice(std::slice::from_raw_parts((*solution).values[0], *n));
            cholmod_free_dense(&mut solution, &mut self.common);
        }
        Ok(())
    }

    fn solution(&self) -> Result<Vec<Complex64>> {
        widened(&self.a.x[..self.a.n])
    }
}

impl Drop for Cholmod {
    fn drop(&mut self) {
        drop(self.reset());
        // SAFETY: `common` is started, and nothing uses it again.
        unsafe { cholmod_finish(&mut self.common) };
    }
}
