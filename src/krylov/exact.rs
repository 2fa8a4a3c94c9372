//! A residual in twice the working precision, for when rounding could hide it.

use crate::matrix::Pattern;
use crate::numeric::Element;

/// A sum of products, with what rounding took from it.
struct Sum {
    value: f64,
    lost: f64,
}

impl Sum {
    fn add(&mut self, a: f64, b: f64) {
        let product = a * b;
        let sum = self.value + product;
        let taken = sum - self.value;
        self.lost += (self.value - (sum - taken)) + (product - taken) + a.mul_add(b, -product);
        self.value = sum;
    }
}

/// The 2-norm of b − A x, with a weight for each row.
pub fn residual<T: Element>((pattern, values): (&Pattern, &[T]), x: &[T], b: &[T], weights: &[f64]) -> f64 {
    let of_row = |row: usize| {
        let given = b[row].to_complex();
        let [mut re, mut im] = [given.re, given.im].map(|value| Sum { value, lost: 0.0 });
        for (&col, value) in pattern.row(row).iter().zip(&values[pattern.slots(row)]) {
            let (a, x) = (-value.to_complex(), x[col as usize].to_complex());
            re.add(a.re, x.re);
            re.add(-a.im, x.im);
            im.add(a.re, x.im);
            im.add(a.im, x.re);
        }
        (re.value + re.lost).hypot(im.value + im.lost) * weights[row]
    };
    (0..b.len()).map(of_row).fold(0.0, f64::hypot)
}
