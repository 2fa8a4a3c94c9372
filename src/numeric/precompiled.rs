//! Compiling generic code once, in this crate, for each of the four element types.
//!
//! Rust compiles a generic function in the crate that names its types, which would be the user's. So a public generic
//! function that reaches much code only calls through a table of function pointers. A function that is not generic
//! lists that table for each element type, which makes this crate compile all that the tables point to.

/// Defines `fn $name<T>() -> &'static $Table<T>`, which gives this crate's own copy of the constant `$Table::<T>::ALL`.
macro_rules! precompiled {
    ($name:ident, $Table:ident) => {
        fn $name<T: $crate::Element>() -> &'static $Table<T> {
            // If this were inlined, the user's crate would get a copy of it, and of all the code that it names.
            #[inline(never)]
            fn tables() -> [&'static dyn std::any::Any; 4] {
                use $crate::{Complex32, Complex64};
                [&$Table::<f32>::ALL, &$Table::<f64>::ALL, &$Table::<Complex32>::ALL, &$Table::<Complex64>::ALL]
            }
            tables()[T::PRECISION as usize].downcast_ref().expect("the tables are in the order of the precisions")
        }
    };
}

pub(crate) use precompiled;
