//! UMFPACK, whose threads are those of its BLAS. Its solves refine.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};

use sparsefront::Complex64;

use super::super::{Contender, Made, Problem, Result, widened};
use super::{System, require};

type Object = *mut c_void;
type Indices = *const c_int;
type Reals = *const f64;

#[link(name = "umfpack")]
unsafe extern "C" {
    fn umfpack_di_symbolic(
        rows: c_int,
        cols: c_int,
        offsets: Indices,
        indices: Indices,
        values: Reals,
        symbolic: *mut Object,
        control: Reals,
        info: *mut f64,
    ) -> c_int;
    fn umfpack_di_numeric(
        offsets: Indices,
        indices: Indices,
        values: Reals,
        symbolic: Object,
        numeric: *mut Object,
        control: Reals,
        info: *mut f64,
    ) -> c_int;
    fn umfpack_di_solve(
        system: c_int,
        offsets: Indices,
        indices: Indices,
        values: Reals,
        x: *mut f64,
        b: Reals,
        numeric: Object,
        control: Reals,
        info: *mut f64,
    ) -> c_int;
    fn umfpack_di_free_symbolic(symbolic: *mut Object);
    fn umfpack_di_free_numeric(numeric: *mut Object);
}

/// Each object is null, or was made from `a`. UMFPACK refuses a null one.
struct Umfpack {
    a: System,
    symbolic: Object,
    numeric: Object,
}

pub fn umfpack(problem: &Problem) -> Made<'_> {
    Ok(System::new(problem).map(|a| Box::new(Umfpack { a, symbolic: null_mut(), numeric: null_mut() }) as _))
}

impl Umfpack {
    fn arrays(&self) -> (Indices, Indices, Reals) {
        (self.a.offsets.as_ptr(), self.a.rows.as_ptr(), self.a.values.as_ptr())
    }
}

impl Contender for Umfpack {
    fn reset(&mut self) -> Result {
        // SAFETY: the objects are UMFPACK's own, and it sets them to null.
        unsafe {
            umfpack_di_free_numeric(&mut self.numeric);
            umfpack_di_free_symbolic(&mut self.symbolic);
        }
        Ok(())
    }

    fn analyse(&mut self) -> Result {
        let ((offsets, rows, values), n) = (self.arrays(), self.a.n as c_int);
        // SAFETY: the arrays are compressed columns of this size.
        let status =
            unsafe { umfpack_di_symbolic(n, n, offsets, rows, values, &mut self.symbolic, null(), null_mut()) };
        require(status == 0, "umfpack_di_symbolic")
    }

    fn factorize(&mut self) -> Result {
        let (offsets, rows, values) = self.arrays();
        // SAFETY: each object is null or was made from `a`.
        let status = unsafe {
            umfpack_di_free_numeric(&mut self.numeric);
            umfpack_di_numeric(offsets, rows, values, self.symbolic, &mut self.numeric, null(), null_mut())
        };
        require(status == 0, "umfpack_di_numeric")
    }

    fn solve(&mut self, cols: usize) -> Result {
        let ((offsets, rows, values), System { n, b, x, .. }) = (self.arrays(), &mut self.a);
        x.chunks_mut(*n).zip(b.chunks(*n)).take(cols).try_for_each(|(x, b)| {
            // SAFETY: each object is null or was made from `a`. b and x are one column each.
            let status = unsafe {
                umfpack_di_solve(0, offsets, rows, values, x.as_mut_ptr(), b.as_ptr(), self.numeric, null(), null_mut())
            };
            require(status == 0, "umfpack_di_solve")
        })
    }

    fn solution(&self) -> Result<Vec<Complex64>> {
        widened(&self.a.x[..self.a.n])
    }
}

impl Drop for Umfpack {
    fn drop(&mut self) {
        drop(self.reset());
    }
}
