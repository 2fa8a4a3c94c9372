//! Which GPUs, libraries and data this machine has, and which of them `SPARSEFRONT_REQUIRE` insists on.

use std::{env, path::PathBuf};

use sparsefront::testing::nvrtc_version;

const EMULATOR_NAME: &str = "sparsefront emulator";
const EMULATOR_NVRTC: (u32, u32) = (13, 99);

/// Something without which a test is ignored.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// A GPU, real or emulated.
    Cuda,
    Emulator,
    Matrices,
    /// The real NVRTC.
    Nvrtc,
}

const NEEDS: [(&str, Need); 4] =
    [("cuda", Need::Cuda), ("emulator", Need::Emulator), ("matrices", Need::Matrices), ("nvrtc", Need::Nvrtc)];

pub struct Machine {
    pub matrices: PathBuf,
    missing: Vec<(Need, String)>,
}

impl Machine {
    pub fn detect() -> Self {
        let mut missing = Vec::new();
        let gpu = match sparsefront::gpus() {
            Ok(gpus) => gpus.into_iter().next().ok_or_else(|| "there is no GPU".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        if !gpu.as_ref().is_ok_and(|gpu| gpu.name == EMULATOR_NAME) {
            missing.push((Need::Emulator, "the emulator is not loaded (see scripts/emulate)".into()));
        }
        missing.extend(gpu.err().map(|cause| (Need::Cuda, cause)));
        match nvrtc_version() {
            Err(error) => missing.push((Need::Nvrtc, error.to_string())),
            Ok(EMULATOR_NVRTC) => missing.push((Need::Nvrtc, "libnvrtc is the emulator's stand-in".into())),
            Ok(_) => {}
        }
        let matrices = env::var_os("SPARSEFRONT_MATRICES").map(PathBuf::from);
        if !matrices.as_ref().is_some_and(|folder| folder.join("MANIFEST.tsv").is_file()) {
            missing.push((Need::Matrices, "SPARSEFRONT_MATRICES names no folder with a MANIFEST.tsv".into()));
        }
        Self { matrices: matrices.unwrap_or_default(), missing }
    }

    /// The reason why the need is not met, or `None` if it is.
    pub fn lacks(&self, need: Need) -> Option<&str> {
        self.missing.iter().find(|(missing, _)| *missing == need).map(|(_, cause)| cause.as_str())
    }

    /// Fails if something required is missing, and otherwise returns whether anything is required. It cannot go by the
    /// tests that the filter selects, since their names change when there is no GPU.
    pub fn check_required(&self) -> Result<bool, String> {
        let required = env::var("SPARSEFRONT_REQUIRE").unwrap_or_default();
        let words: Vec<_> = required.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
        for word in &words {
            let Some(&(_, need)) = NEEDS.iter().find(|(name, _)| name == word) else {
                return Err(format!("SPARSEFRONT_REQUIRE has '{word}': expected cuda, emulator, matrices or nvrtc"));
            };
            if let Some(cause) = self.lacks(need) {
                return Err(format!("SPARSEFRONT_REQUIRE has '{word}', but {cause}"));
            }
        }
        Ok(!words.is_empty())
    }

    pub fn explain_missing(&self) {
        for (name, need) in NEEDS {
            if let Some(cause) = self.lacks(need) {
                eprintln!("note: tests that need '{name}' are ignored: {cause}");
            }
        }
    }
}
