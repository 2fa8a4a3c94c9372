//! The names of devices.

use std::{fmt, str::FromStr};

use crate::{Error, Result};

/// Where work runs. As text it is `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first usable GPU for a problem that gains from it, and the CPU otherwise or if there is none.
    /// The [`runtime`](crate::runtime) can force another device in its place.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this ordinal. If it cannot be used, calls fail instead of moving to the CPU.
    Cuda(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Cpu => f.pad("cpu"),
            Self::Cuda(ordinal) => f.pad(&format!("cuda:{ordinal}")),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = || Error::Invalid(format!("unknown device '{text}': expected auto, cpu, cuda or cuda:N"));
        match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => other.strip_prefix("cuda:").and_then(|n| n.parse().ok()).map(Self::Cuda).ok_or_else(unknown),
        }
    }
}
