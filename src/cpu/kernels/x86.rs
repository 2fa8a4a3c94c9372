//! The vector operations in AVX-512 and in AVX2.
//!
//! A vector of any element type is held as one of `f32`, and masks count in units of that size.

use std::arch::x86_64::*;
use std::mem::transmute_copy;

use super::simd::{Simd, is_single};
use crate::numeric::Element;

#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx512 {
    #[inline]
    pub fn detect() -> Option<Self> {
        let wide = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vl");
        (wide && is_x86_feature_detected!("avx512dq") && Avx2::detect().is_some()).then_some(Self(()))
    }
}

impl Avx2 {
    #[inline]
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }
}

impl Simd for Avx512 {
    type Vector<T: Element> = __m512;
    type Mask = u16;

    const HEIGHT: usize = 4;

    #[inline(always)]
    fn lanes<T: Element>(self) -> usize {
        size_of::<__m512>() / size_of::<T>()
    }

    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512vl,avx512dq,avx2,fma")]
        fn compiled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe { compiled(work) }
    }

    #[inline(always)]
    fn mask<T: Element>(self, count: usize) -> u16 {
        ((1_u32 << (count * size_of::<T>() / 4)) - 1) as u16
    }

    #[inline(always)]
    fn splat<T: Element>(self, value: T) -> __m512 {
        // SAFETY: `self` proves that the processor has the instructions. Each arm reads the element's bytes.
        unsafe {
            match size_of::<T>() {
                4 => _mm512_set1_ps(transmute_copy(&value)),
                8 => _mm512_castpd_ps(_mm512_set1_pd(transmute_copy(&value))),
                _ => _mm512_broadcast_f32x4(transmute_copy(&value)),
            }
        }
    }

    #[inline(always)]
    fn splat_part<T: Element>(self, value: &T, part: usize) -> __m512 {
        let (value, part) = (std::ptr::from_ref(value), usize::from(T::IS_COMPLEX && part > 0));
        // SAFETY: `self` proves that the processor has the instructions. The part lies within the element.
        unsafe {
            match is_single::<T>() {
                true => _mm512_set1_ps(*value.cast::<f32>().add(part)),
                false => _mm512_castpd_ps(_mm512_set1_pd(*value.cast::<f64>().add(part))),
            }
        }
    }

    #[inline(always)]
    unsafe fn load<T: Element>(self, from: *const T) -> __m512 {
        // SAFETY: `self` proves that the processor has the instructions, and the caller vouches for the memory.
        unsafe { _mm512_loadu_ps(from.cast()) }
    }

    #[inline(always)]
    unsafe fn load_masked<T: Element>(self, from: *const T, mask: u16) -> __m512 {
        // SAFETY: as in `load`. Nothing outside the mask is touched.
        unsafe { _mm512_maskz_loadu_ps(mask, from.cast()) }
    }

    #[inline(always)]
    unsafe fn store<T: Element>(self, to: *mut T, vector: __m512) {
        // SAFETY: as in `load`.
        unsafe { _mm512_storeu_ps(to.cast(), vector) }
    }

    #[inline(always)]
    unsafe fn store_masked<T: Element>(self, to: *mut T, mask: u16, vector: __m512) {
        // SAFETY: as in `load_masked`.
        unsafe { _mm512_mask_storeu_ps(to.cast(), mask, vector) }
    }

    #[inline(always)]
    fn mul_add<T: Element>(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe {
            match is_single::<T>() {
                true => _mm512_fmadd_ps(a, b, c),
                false => {
                    _mm512_castpd_ps(_mm512_fmadd_pd(_mm512_castps_pd(a), _mm512_castps_pd(b), _mm512_castps_pd(c)))
                }
            }
        }
    }

    #[inline(always)]
    fn swap_parts<T: Element>(self, vector: __m512) -> __m512 {
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe {
            match is_single::<T>() {
                true => _mm512_permute_ps::<0b10_11_00_01>(vector),
                false => _mm512_permute_ps::<0b01_00_11_10>(vector),
            }
        }
    }

    #[inline(always)]
    fn sum<T: Element>(self, vector: __m512) -> T {
        // SAFETY: `self` proves that the processor has the instructions, and those of AVX2.
        let (low, high) = unsafe { (_mm512_castps512_ps256(vector), _mm512_extractf32x8_ps::<1>(vector)) };
        let half = Avx2(());
        half.sum(half.mul_add::<T>(high, half.splat_parts::<T>(1.0, 1.0), low))
    }
}

impl Simd for Avx2 {
    type Vector<T: Element> = __m256;
    type Mask = __m256i;

    const HEIGHT: usize = 2;

    #[inline(always)]
    fn lanes<T: Element>(self) -> usize {
        size_of::<__m256>() / size_of::<T>()
    }

    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma")]
        fn compiled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe { compiled(work) }
    }

    #[inline(always)]
    fn mask<T: Element>(self, count: usize) -> __m256i {
        let units = (count * size_of::<T>() / 4) as i32;
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe { _mm256_cmpgt_epi32(_mm256_set1_epi32(units), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)) }
    }

    #[inline(always)]
    fn splat<T: Element>(self, value: T) -> __m256 {
        // SAFETY: `self` proves that the processor has the instructions. Each arm reads the element's bytes.
        unsafe {
            match size_of::<T>() {
                4 => _mm256_set1_ps(transmute_copy(&value)),
                8 => _mm256_castpd_ps(_mm256_set1_pd(transmute_copy(&value))),
                _ => _mm256_set_m128(transmute_copy(&value), transmute_copy(&value)),
            }
        }
    }

    #[inline(always)]
    fn splat_part<T: Element>(self, value: &T, part: usize) -> __m256 {
        let (value, part) = (std::ptr::from_ref(value), usize::from(T::IS_COMPLEX && part > 0));
        // SAFETY: `self` proves that the processor has the instructions. The part lies within the element.
        unsafe {
            match is_single::<T>() {
                true => _mm256_set1_ps(*value.cast::<f32>().add(part)),
                false => _mm256_castpd_ps(_mm256_set1_pd(*value.cast::<f64>().add(part))),
            }
        }
    }

    #[inline(always)]
    unsafe fn load<T: Element>(self, from: *const T) -> __m256 {
        // SAFETY: `self` proves that the processor has the instructions, and the caller vouches for the memory.
        unsafe { _mm256_loadu_ps(from.cast()) }
    }

    #[inline(always)]
    unsafe fn load_masked<T: Element>(self, from: *const T, mask: __m256i) -> __m256 {
        // SAFETY: as in `load`. Nothing outside the mask is touched.
        unsafe { _mm256_maskload_ps(from.cast(), mask) }
    }

    #[inline(always)]
    unsafe fn store<T: Element>(self, to: *mut T, vector: __m256) {
        // SAFETY: as in `load`.
        unsafe { _mm256_storeu_ps(to.cast(), vector) }
    }

    #[inline(always)]
    unsafe fn store_masked<T: Element>(self, to: *mut T, mask: __m256i, vector: __m256) {
        // SAFETY: as in `load_masked`.
        unsafe { _mm256_maskstore_ps(to.cast(), mask, vector) }
    }

    #[inline(always)]
    fn mul_add<T: Element>(self, a: __m256, b: __m256, c: __m256) -> __m256 {
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe {
            match is_single::<T>() {
                true => _mm256_fmadd_ps(a, b, c),
                false => {
                    _mm256_castpd_ps(_mm256_fmadd_pd(_mm256_castps_pd(a), _mm256_castps_pd(b), _mm256_castps_pd(c)))
                }
            }
        }
    }

    #[inline(always)]
    fn swap_parts<T: Element>(self, vector: __m256) -> __m256 {
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe {
            match is_single::<T>() {
                true => _mm256_permute_ps::<0b10_11_00_01>(vector),
                false => _mm256_permute_ps::<0b01_00_11_10>(vector),
            }
        }
    }

    #[inline(always)]
    fn sum<T: Element>(self, vector: __m256) -> T {
        // SAFETY: `self` proves that the processor has the instructions. An element is no longer than half a vector, and
        // any bytes make one.
        unsafe {
            let add = |a, b| match is_single::<T>() {
                true => _mm_add_ps(a, b),
                false => _mm_castpd_ps(_mm_add_pd(_mm_castps_pd(a), _mm_castps_pd(b))),
            };
            let mut sum = add(_mm256_castps256_ps128(vector), _mm256_extractf128_ps::<1>(vector));
            if size_of::<T>() <= 8 {
                sum = add(sum, _mm_movehl_ps(sum, sum));
            }
            if size_of::<T>() == 4 {
                sum = add(sum, _mm_movehdup_ps(sum));
            }
            transmute_copy(&sum)
        }
    }
}
