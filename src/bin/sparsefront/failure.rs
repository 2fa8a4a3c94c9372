//! From an error to a message and an exit status.

use std::io;
use std::path::{Path, PathBuf};

use sparsefront::{Error, ErrorKind};

use super::terminal;

/// An error, with the file that is at fault if there is one.
pub struct Failure {
    pub error: Error,
    file: Option<PathBuf>,
    /// What the user can type to have a singular matrix served.
    if_singular: &'static str,
}

impl Failure {
    /// The same failure, of a command that has nothing to offer for a singular matrix.
    pub fn of_regular_only(self) -> Self {
        Self { if_singular: "`sparsefront solve --allow-singular`", ..self }
    }

    /// Prints the message and gives the exit status.
    pub fn report(self) -> u8 {
        // A reader such as `head` closes the pipe once it has seen enough, which is no fault.
        if matches!(&self.error, Error::Io(cause) if cause.kind() == io::ErrorKind::BrokenPipe) {
            return 0;
        }
        let status = match self.error.kind() {
            ErrorKind::Numerical => 1,
            ErrorKind::Input => 2,
            _ => 3,
        };
        let file = self.file.map(|file| format!("{}: ", file.display())).unwrap_or_default();
        let advice = match self.error {
            Error::BothTriangles { .. } => ": the banner of a file that lists both halves must say `general`",
            _ => "",
        };
        // The library's hints name its own calls.
        let message = self.error.counted_from_one().to_string().replace("`allow_singular`", self.if_singular);
        let message = message.replace("use `.triangle()`", "the file's banner must say `symmetric`");
        terminal::note(format_args!("error: {file}{message}{advice}"));
        status
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, file: None, if_singular: "--allow-singular" }
    }
}

pub trait Blame<T> {
    /// Names the file that an error is about.
    fn blame(self, file: impl AsRef<Path>) -> Result<T, Failure>;
}

impl<T, E: Into<Error>> Blame<T> for Result<T, E> {
    fn blame(self, file: impl AsRef<Path>) -> Result<T, Failure> {
        self.map_err(|error| Failure { file: Some(file.as_ref().to_owned()), ..Failure::from(error.into()) })
    }
}
