//! Checking the caller's plain arguments. Every unsafe function here needs its pointer to be null or valid.

use std::ffi::{CStr, c_char};
use std::ptr::{self, NonNull};

use sparsefront::{Error, MAX_SIZE, Result};

pub fn null(name: &str) -> Error {
    Error::Invalid(format!("{name} is null"))
}

pub unsafe fn borrow<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the caller's promise.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(name))
}

/// Writes one result.
pub unsafe fn put<T>(to: *mut T, name: &str, value: T) -> Result<()> {
    // SAFETY: the caller's promise.
    NonNull::new(to).map(|to| unsafe { to.write_unaligned(value) }).ok_or_else(|| null(name))
}

const NEW_HANDLE: &str = "the place for the new handle";

/// Writes null where the handle of a new object will go.
pub unsafe fn clear<H>(to: *mut *mut H) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { put(to, NEW_HANDLE, ptr::null_mut()) }
}

/// Writes the handle of a new object, or null if there is none.
pub unsafe fn create<H>(to: *mut *mut H, make: impl FnOnce() -> Result<H>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { clear(to).and_then(|()| put(to, NEW_HANDLE, Box::into_raw(Box::new(make()?)))) }
}

/// The handle must be null, or one from [`create`] that nothing else is using.
pub unsafe fn destroy<H>(handle: *mut H) -> Result<()> {
    if !handle.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(handle) });
    }
    Ok(())
}

pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(borrow(pointer, name).map(|_| pointer)?) };
    text.to_str().map_err(|_| Error::Invalid(format!("{name} is not UTF-8")))
}

pub fn size(value: i64, name: &str) -> Result<usize> {
    let size = usize::try_from(value).ok().filter(|&size| size <= MAX_SIZE);
    size.ok_or_else(|| Error::Invalid(format!("{name} is {value}, but must be from 0 to {MAX_SIZE}")))
}

/// An array of `len` elements. An empty one may be null.
pub fn array<T>(start: *const T, len: usize, name: &str) -> Result<NonNull<[T]>> {
    let start =
        if len == 0 { NonNull::dangling() } else { NonNull::new(start.cast_mut()).ok_or_else(|| null(name))? };
    if !start.is_aligned() || len > isize::MAX as usize / size_of::<T>() {
        return Err(Error::Invalid(format!("{name} is not aligned to its elements, or is too large for any memory")));
    }
    Ok(NonNull::slice_from_raw_parts(start, len))
}

/// A copy of an array on the host.
pub unsafe fn list<T: Clone>(start: *const T, len: i64, name: &str) -> Result<Vec<T>> {
    // SAFETY: the caller's promise.
    Ok(unsafe { array(start, size(len, &format!("the length of {name}"))?, name)?.as_ref() }.to_vec())
}

/// Fills an array on the host.
pub unsafe fn put_all<T>(to: *mut T, name: &str, values: impl ExactSizeIterator<Item = T>) -> Result<()> {
    let start = array(to, values.len(), name)?.cast::<T>();
    // SAFETY: the caller promises room for all of them.
    values.enumerate().for_each(|(k, value)| unsafe { start.add(k).write(value) });
    Ok(())
}

/// Indices that count from `origin`, as ones that count from 0.
pub fn from_zero(indices: &[i64], origin: usize, name: &str) -> Result<Vec<usize>> {
    let convert = |&index: &i64| {
        let converted = usize::try_from(index).ok().and_then(|index| index.checked_sub(origin));
        converted.ok_or_else(|| Error::Invalid(format!("{name} holds {index}, but the matrix counts from {origin}")))
    };
    indices.iter().map(convert).collect()
}

/// The choice with this number.
pub fn choice<T: Copy>(number: i32, name: &str, choices: &[(i32, T)]) -> Result<T> {
    let found = choices.iter().find(|choice| choice.0 == number).map(|choice| choice.1);
    found.ok_or_else(|| not_listed(number, name))
}

pub fn not_listed(number: i32, name: &str) -> Error {
    Error::Invalid(format!("{name} is {number}, which is none of the header's values for it"))
}
