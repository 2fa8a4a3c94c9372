//! Counting what crosses the bus, and how often the host waits.

/// The transfers and waits of a context, on all its streams, since it was made. On the CPU all are zero.
///
/// It counts this crate's own calls, and not those that you make with the same handles.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Copies from the host to the device.
    pub uploads: u64,
    /// The bytes of those uploads.
    pub uploaded_bytes: u64,
    /// Copies from the device to the host.
    pub downloads: u64,
    /// The bytes of those downloads.
    pub downloaded_bytes: u64,
    /// Waits of the host for a stream or an event. Freeing device memory counts as one.
    pub synchronizations: u64,
}

impl Counters {
    /// What was added after an earlier reading.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        Self {
            uploads: self.uploads.saturating_sub(earlier.uploads),
            uploaded_bytes: self.uploaded_bytes.saturating_sub(earlier.uploaded_bytes),
            downloads: self.downloads.saturating_sub(earlier.downloads),
            downloaded_bytes: self.downloaded_bytes.saturating_sub(earlier.downloaded_bytes),
            synchronizations: self.synchronizations.saturating_sub(earlier.synchronizations),
        }
    }

    pub(super) fn add_upload(&mut self, bytes: usize) {
        self.uploads += 1;
        self.uploaded_bytes += bytes as u64;
    }

    pub(super) fn add_download(&mut self, bytes: usize) {
        self.downloads += 1;
        self.downloaded_bytes += bytes as u64;
    }
}
