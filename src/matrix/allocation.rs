//! Long lists on the host: allocating them with an error in place of an abort, and counting their bytes.

use crate::{Error, Result};

/// An empty list with capacity for `len` elements, or an error where `Vec::with_capacity` would abort.
pub fn try_with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(len).map(|()| on_huge_pages(list)).map_err(|_| Error::allocation_failed::<T>(len))
}

/// `len` copies of `value`, or an error where `vec!` would abort.
pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut vector = try_with_capacity(len)?;
    vector.resize(len, value);
    Ok(vector)
}

/// `len` zeros, or an error where `vec!` would abort. The system maps their pages on first use, so the threads that use
/// them share that cost.
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map(on_huge_pages).map_err(|()| Error::allocation_failed::<T>(len))
}

/// Reserves space for `more` elements in a growing list, or fails where `push` would abort.
pub fn reserve<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    list.try_reserve(more).map_err(|_| Error::allocation_failed::<T>(list.len().saturating_add(more)))
}

/// The bytes that a list has allocated.
pub fn held<T>(list: &Vec<T>) -> u64 {
    bytes::<T>(list.capacity())
}

/// The bytes of `len` elements, capped at 2⁵⁸ so that a sum of a few dozen such sizes cannot overflow.
pub fn bytes<T>(len: usize) -> u64 {
    (len as u64).saturating_mul(size_of::<T>() as u64).min(1 << 58)
}

/// Asks Linux to back a new list with huge pages, if it is long. Most lists are written once and read a few times, so
/// the faults of small pages would cost more than the work on them.
pub fn on_huge_pages<T>(list: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let (start, len) = (list.as_ptr().cast::<u8>(), list.capacity() * size_of::<T>());
        if len >= 2 * HUGE_PAGE {
            let skipped = start.align_offset(HUGE_PAGE);
            let (first, whole) = (start.wrapping_add(skipped), (len - skipped) / HUGE_PAGE * HUGE_PAGE);
            // SAFETY: the range lies within the list, and this advice changes no contents, even if it is refused.
            unsafe { libc::madvise(first.cast_mut().cast(), whole, libc::MADV_HUGEPAGE) };
        }
    }
    list
}
