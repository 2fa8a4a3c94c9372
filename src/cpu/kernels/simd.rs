//! The vector operations that the kernels are written in, and the choice among their implementations at run time.

#[cfg(target_arch = "x86_64")]
use super::x86::{Avx2, Avx512};
use crate::numeric::Element;

/// An instruction set. A value of the type proves that the processor has it.
///
/// A vector holds whole elements. Arithmetic works on their *parts*: a real element is one part, and a complex one two.
pub trait Simd: Copy {
    type Vector<T: Element>: Copy;
    /// The choice of a vector's first few elements.
    type Mask: Copy;

    /// The vectors in one column of a tile of a product, such that the tile stays in registers.
    const HEIGHT: usize;

    /// The number of elements in a vector.
    fn lanes<T: Element>(self) -> usize;

    /// Runs `work` compiled for this instruction set. That covers only the code which is inlined into it.
    fn run<R>(self, work: impl FnOnce() -> R) -> R;

    /// The mask of the first `count` elements, which is at most a whole vector.
    fn mask<T: Element>(self, count: usize) -> Self::Mask;

    fn splat<T: Element>(self, value: T) -> Self::Vector<T>;

    /// A vector whose parts all equal the real (0) or the imaginary (1) part of an element.
    fn splat_part<T: Element>(self, value: &T, part: usize) -> Self::Vector<T>;

    /// # Safety
    /// A whole vector must be readable at `from`.
    unsafe fn load<T: Element>(self, from: *const T) -> Self::Vector<T>;

    /// The elements outside the mask are zero.
    ///
    /// # Safety
    /// The elements inside the mask must be readable.
    unsafe fn load_masked<T: Element>(self, from: *const T, mask: Self::Mask) -> Self::Vector<T>;

    /// # Safety
    /// A whole vector must be writable at `to`.
    unsafe fn store<T: Element>(self, to: *mut T, vector: Self::Vector<T>);

    /// # Safety
    /// The elements inside the mask must be writable.
    unsafe fn store_masked<T: Element>(self, to: *mut T, mask: Self::Mask, vector: Self::Vector<T>);

    /// a b + c, part by part.
    fn mul_add<T: Element>(self, a: Self::Vector<T>, b: Self::Vector<T>, c: Self::Vector<T>) -> Self::Vector<T>;

    /// Exchanges the real and imaginary parts of complex elements.
    fn swap_parts<T: Element>(self, vector: Self::Vector<T>) -> Self::Vector<T>;

    /// The sum of the elements.
    fn sum<T: Element>(self, vector: Self::Vector<T>) -> T;

    #[inline(always)]
    fn zero<T: Element>(self) -> Self::Vector<T> {
        self.splat(T::default())
    }

    /// Copies of the element with these parts. A real type takes the first.
    #[inline(always)]
    fn splat_parts<T: Element>(self, re: f64, im: f64) -> Self::Vector<T> {
        self.splat(T::from_complex(num_complex::Complex64::new(re, im)))
    }

    /// The form of a factor that [`Self::add_multiple`] takes.
    #[inline(always)]
    fn factor<T: Element>(self, factor: T) -> [Self::Vector<T>; 2] {
        let factor = factor.to_complex();
        [self.splat_parts(factor.re, factor.re), self.splat_parts(-factor.im, factor.im)]
    }

    /// sum + vector × factor, as elements.
    #[inline(always)]
    fn add_multiple<T: Element>(
        self,
        sum: Self::Vector<T>,
        vector: Self::Vector<T>,
        [re, im]: [Self::Vector<T>; 2],
    ) -> Self::Vector<T> {
        let sum = self.mul_add(vector, re, sum);
        if T::IS_COMPLEX { self.mul_add(self.swap_parts(vector), im, sum) } else { sum }
    }
}

/// Whether the parts of an element are `f32`.
pub(super) const fn is_single<T: Element>() -> bool {
    size_of::<T>() == if T::IS_COMPLEX { 8 } else { 4 }
}

/// The instruction sets that the kernels are compiled for.
#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    Portable(Portable),
}

#[cfg(test)]
thread_local! {
    /// The instruction set that a test wants on its thread.
    pub(super) static FORCED: std::cell::Cell<Option<InstructionSet>> = const { std::cell::Cell::new(None) };
}

impl InstructionSet {
    /// The widest that the processor has.
    #[inline]
    pub fn best() -> Self {
        #[cfg(test)]
        if let Some(forced) = FORCED.get() {
            return forced;
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(wide) = Avx512::detect().map(Self::Avx512).or_else(|| Avx2::detect().map(Self::Avx2)) {
            return wide;
        }
        Self::Portable(Portable)
    }
}

/// Evaluates an expression with the best [`Simd`], compiled for it. Whatever it calls must be `#[inline(always)]` to gain.
macro_rules! vectorized {
    (|$simd:ident| $body:expr) => {{
        use $crate::cpu::kernels::{InstructionSet, Simd};
        match InstructionSet::best() {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512($simd) => Simd::run(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2($simd) => Simd::run(
                $simd,
                #[inline(always)]
                || $body,
            ),
            InstructionSet::Portable($simd) => Simd::run(
                $simd,
                #[inline(always)]
                || $body,
            ),
        }
    }};
}
pub(in crate::cpu) use vectorized;

/// Short arrays, which the compiler keeps in whatever vector registers the target always has.
#[derive(Clone, Copy, Debug)]
pub struct Portable;

const PORTABLE_LANES: usize = 4;

/// Applies `$op` to the parts of three vectors, as numbers of type `$part`.
macro_rules! mul_add_parts {
    ($part:ty, $a:ident, $b:ident, $c:ident) => {{
        let [a, b]: [&[$part]; 2] = [bytemuck::cast_slice(&$a), bytemuck::cast_slice(&$b)];
        for (k, c) in bytemuck::cast_slice_mut::<_, $part>(&mut $c).iter_mut().enumerate() {
            // Where the target may lack the instruction, a fused operation would be a slow call.
            *c = if cfg!(target_arch = "aarch64") { a[k].mul_add(b[k], *c) } else { a[k] * b[k] + *c };
        }
    }};
}

impl Simd for Portable {
    type Vector<T: Element> = [T; PORTABLE_LANES];
    type Mask = usize;

    const HEIGHT: usize = if cfg!(target_arch = "aarch64") { 2 } else { 1 };

    #[inline(always)]
    fn lanes<T: Element>(self) -> usize {
        PORTABLE_LANES
    }

    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn mask<T: Element>(self, count: usize) -> usize {
        count
    }

    #[inline(always)]
    fn splat<T: Element>(self, value: T) -> Self::Vector<T> {
        [value; PORTABLE_LANES]
    }

    #[inline(always)]
    fn splat_part<T: Element>(self, value: &T, part: usize) -> Self::Vector<T> {
        let part = if part == 0 { value.real_part() } else { value.to_complex().im };
        self.splat_parts(part, part)
    }

    #[inline(always)]
    unsafe fn load<T: Element>(self, from: *const T) -> Self::Vector<T> {
        // SAFETY: the caller vouches for the whole array, which has the alignment of an element.
        unsafe { *from.cast() }
    }

    #[inline]
    unsafe fn load_masked<T: Element>(self, from: *const T, count: usize) -> Self::Vector<T> {
        // SAFETY: the caller vouches for the first `count` elements.
        std::array::from_fn(|k| if k < count { unsafe { *from.add(k) } } else { T::default() })
    }

    #[inline(always)]
    unsafe fn store<T: Element>(self, to: *mut T, vector: Self::Vector<T>) {
        // SAFETY: as in `load`.
        unsafe { *to.cast() = vector }
    }

    #[inline]
    unsafe fn store_masked<T: Element>(self, to: *mut T, count: usize, vector: Self::Vector<T>) {
        for (k, value) in vector.into_iter().enumerate().filter(|&(k, _)| k < count) {
            // SAFETY: as in `load_masked`.
            unsafe { *to.add(k) = value }
        }
    }

    #[inline]
    fn mul_add<T: Element>(self, a: Self::Vector<T>, b: Self::Vector<T>, mut c: Self::Vector<T>) -> Self::Vector<T> {
        if is_single::<T>() {
            mul_add_parts!(f32, a, b, c)
        } else {
            mul_add_parts!(f64, a, b, c)
        }
        c
    }

    #[inline]
    fn swap_parts<T: Element>(self, vector: Self::Vector<T>) -> Self::Vector<T> {
        vector.map(|z| T::from_complex(num_complex::Complex64::new(z.to_complex().im, z.real_part())))
    }

    #[inline(always)]
    fn sum<T: Element>(self, [a, b, c, d]: Self::Vector<T>) -> T {
        (a + c) + (b + d)
    }
}

/// Asks the processor to fetch a line into its second-level cache, which can have more misses in flight than the first.
#[inline(always)]
pub(super) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, which never faults and changes no memory.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    };
}
