//! A scratch folder in which the command runs.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use approx::assert_abs_diff_eq;
use serde_json::Value;
use sparsefront::Complex64;
use tempfile::TempDir;

/// The matrix [4 2; 2 5].
pub const SMALL: &str = "coordinate real symmetric\n2 2 3\n1 1 4\n2 1 2\n2 2 5";

/// A singular matrix that only factorizing reveals, which gives status 1.
pub const SINGULAR: &str = "array real general\n2 2\n1\n2\n3\n6";

/// Unknowns 1 and 3 are dependent but for one rounding error.
pub const NEARLY_SINGULAR: &str = "coordinate real symmetric\n3 3 4\n1 1 1\n2 2 1\n3 1 -1\n3 3 1.0000000000000002";

pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn assert_ends(&self, status: i32, message: &str) {
        assert!(self.status == Some(status) && self.stderr.contains(message), "not {status}, {message:?}: {self:?}");
    }
}

impl Folder {
    /// A folder with these Matrix Market files, each given by its name and its text after `%%MatrixMarket matrix`.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in files {
            fs::write(folder.path(name), format!("%%MatrixMarket matrix {text}\n")).unwrap();
        }
        folder
    }

    /// A folder with copies of these files of data/.
    pub fn with_samples(names: &[&str]) -> Self {
        let folder = Self::with(&[]);
        for name in names {
            fs::copy(format!("{}/data/{name}", env!("CARGO_MANIFEST_DIR")), folder.path(name)).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sparsefront"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs a line of the shell, in which `$0` is the command.
    #[cfg(target_os = "linux")]
    pub fn shell(&self, line: &str) -> Run {
        let mut shell = Command::new("sh");
        // Each thread takes address space, which some lines limit.
        shell.args(["-c", line, env!("CARGO_BIN_EXE_sparsefront")]).env("RAYON_NUM_THREADS", "2");
        Run::of(shell.current_dir(&self.0))
    }

    pub fn files(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> Run {
        let run = self.run(arguments);
        assert_eq!(run.status, Some(0), "{run:?}");
        run
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.succeeds(&format!("{arguments} --json")).stdout).unwrap()
    }

    /// Asserts that the command prints no result, leaves no file behind, and ends with this status and message.
    #[track_caller]
    pub fn assert_refuses(&self, arguments: &str, status: i32, message: &str) {
        let (before, run) = (self.files(), self.run(arguments));
        assert_eq!((run.status, run.stdout.as_str(), self.files()), (Some(status), "", before), "{run:?}");
        run.assert_ends(status, message);
    }

    /// The values of a general array file, whose field and size are asserted. This does not use the crate's reader.
    #[track_caller]
    pub fn array(&self, name: &str, field: &str, (rows, cols): (usize, usize)) -> Vec<Complex64> {
        let text = fs::read_to_string(self.path(name)).unwrap();
        let header = format!("%%MatrixMarket matrix array {field} general\n{rows} {cols}\n");
        let values = text.strip_prefix(&header).unwrap_or_else(|| panic!("no {header:?} in {text:?}"));
        let parse = |line: &str| {
            let (re, im) = line.split_once(' ').unwrap_or((line, "0"));
            Complex64::new(re.parse().unwrap(), im.parse().unwrap())
        };
        values.lines().map(parse).collect()
    }
}

/// Compares real and imaginary parts, closely enough that the modulus of each difference is under 1e-11.
#[track_caller]
pub fn assert_close(found: &[Complex64], expected: &[(f64, f64)]) {
    assert_eq!(found.len(), expected.len());
    for (found, &(re, im)) in found.iter().zip(expected) {
        assert_abs_diff_eq!([found.re, found.im][..], [re, im][..], epsilon = 7e-12);
    }
}

/// The solution for the default right-hand side.
pub fn known_solution(rows: usize) -> Vec<(f64, f64)> {
    (0..rows).map(|i| (1.0 + (i % 7) as f64 / 7.0, 0.0)).collect()
}
