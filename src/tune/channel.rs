//! The conversation with a program that is built for tuning. `src/runtime/tune.c` is its other side.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// What a call does, whatever the sizes.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Shape {
    pub work: u64,
    pub read: u64,
    pub written: u64,
}

impl Shape {
    /// Whether the runtime may take the sizes for one shape for the other.
    pub fn is_like(self, other: Shape) -> bool {
        let pairs = [(self.work, other.work), (self.read, other.read), (self.written, other.written)];
        pairs.into_iter().all(|(a, b)| a.max(b).saturating_add(1) as f64 <= 4.0 * a.min(b).saturating_add(1) as f64)
    }
}

/// A call that is about to run on the device.
#[derive(Clone, Deserialize)]
pub struct Offer {
    pub mark: String,
    pub device: String,
    pub is_cpu: bool,
    #[serde(flatten)]
    pub shape: Shape,
}

/// A row of the runtime's table, with the value in force.
#[derive(Clone, Deserialize)]
pub struct Size {
    pub name: String,
    pub is_transfer: bool,
    pub value: u64,
    pub least: u64,
    pub most: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Said {
    Offer(Offer),
    Sizes(Vec<Size>),
    /// Milliseconds of an attempt whose results are those of the first.
    Took(f64),
    /// Why an attempt does not count.
    Rejected(String),
    Ended,
}

/// Two named pipes. Each is open for both directions here, so that opening one never waits.
pub struct Channel {
    from_program: BufReader<File>,
    to_program: File,
}

impl Channel {
    pub fn create(folder: &Path) -> io::Result<Channel> {
        fs::create_dir(folder)?;
        let open = |name: &str| {
            let path = folder.join(name);
            let text = CString::new(path.as_os_str().as_bytes())?;
            // SAFETY: the path is a C string that outlives the call.
            if unsafe { libc::mkfifo(text.as_ptr(), 0o600) } != 0 {
                return Err(io::Error::last_os_error());
            }
            File::options().read(true).write(true).open(path)
        };
        Ok(Channel { from_program: BufReader::new(open("said")?), to_program: open("told")? })
    }

    /// A function that tells the listener that the program has ended.
    pub fn ender(&self) -> io::Result<impl FnOnce() + use<>> {
        let mut pipe = self.from_program.get_ref().try_clone()?;
        Ok(move || drop(pipe.write_all(b"\n\"ended\"\n")))
    }

    pub fn listen(&mut self) -> Said {
        let mut line = Vec::new();
        while self.from_program.read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            // A program that is killed may leave half a line.
            if let Ok(said) = serde_json::from_slice(&std::mem::take(&mut line)) {
                return said;
            }
        }
        Said::Ended
    }

    pub fn tell(&mut self, order: &str) {
        // If this fails the program waits, until its time limit ends it.
        _ = self.to_program.write_all(format!("{order}\n").as_bytes());
    }
}
