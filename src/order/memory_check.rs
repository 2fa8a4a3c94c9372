//! A check that the host has enough memory for the work space of an analysis, whose many lists would abort if they
//! could not grow.

use crate::Result;
use crate::matrix::{Pattern, try_with_capacity};

/// The bytes of work space for each entry and for each row. An estimate, meant to lie above what dissection takes.
const ENTRY_BYTES: usize = 40;
const ROW_BYTES: usize = 200;

/// Under this many bytes the check would cost more than it could save. An estimate.
const WORTH_TRYING: usize = 8 << 20;

/// Allocates the estimated work space and frees it again, which touches no page.
pub fn check_memory(pattern: &Pattern) -> Result<()> {
    let bytes = pattern.entries().saturating_mul(ENTRY_BYTES).saturating_add(pattern.rows.saturating_mul(ROW_BYTES));
    if bytes < WORTH_TRYING { Ok(()) } else { try_with_capacity::<u8>(bytes).map(std::hint::black_box).map(drop) }
}
