//! Reads the JSON lines that a program built for verification writes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::pipeline::{Kernel, Stop};

const VERSION: u32 = 1;

/// All calls of one mark.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Calls {
    pub device: Option<String>,
    pub device_calls: u64,
    pub host_calls: u64,
    pub host_reason: Option<String>,
    pub host_ms: f64,
    pub device_ms: f64,
    pub worst_error: f64,
    pub tolerance: f64,
    pub mismatches: u64,
    pub first_mismatch: Option<Mismatch>,
    /// The generated input of the first mismatch.
    #[serde(default)]
    pub failing_input: Option<String>,
}

/// One call on generated values. It is not made if the original fails on them.
#[derive(Deserialize)]
pub struct Generated {
    pub function: String,
    pub is_valid: bool,
    pub input: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Mismatch {
    array: String,
    index: Option<i64>,
    member: Option<String>,
    host: Value,
    device: Value,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Entry {
    Calls(Box<Line>),
    Input(Generated),
}

#[derive(Deserialize)]
struct Line {
    version: u32,
    mark: String,
    place: String,
    #[serde(flatten)]
    calls: Calls,
}

impl Mismatch {
    /// Such as "bodies[7].pos.x".
    pub fn element(&self) -> String {
        let index = self.index.map(|index| format!("[{index}]")).unwrap_or_default();
        let member = self.member.as_deref().filter(|member| !member.is_empty()).map(|member| format!(".{member}"));
        format!("{}{index}{}", self.array, member.unwrap_or_default())
    }

    pub fn values(&self) -> [String; 2] {
        [&self.host, &self.device].map(|value| value.as_str().map_or_else(|| value.to_string(), String::from))
    }
}

impl Calls {
    pub fn passes(&self) -> bool {
        self.device_calls > 0 && self.mismatches == 0
    }

    fn plus(self, more: &Calls) -> Calls {
        Calls {
            device: self.device.filter(|name| !name.is_empty()).or(more.device.clone()),
            device_calls: self.device_calls + more.device_calls,
            host_calls: self.host_calls + more.host_calls,
            host_reason: self.host_reason.or(more.host_reason.clone()),
            host_ms: self.host_ms + more.host_ms,
            device_ms: self.device_ms + more.device_ms,
            worst_error: self.worst_error.max(more.worst_error),
            tolerance: self.tolerance.max(more.tolerance),
            mismatches: self.mismatches + more.mismatches,
            first_mismatch: self.first_mismatch.or(more.first_mismatch.clone()),
            failing_input: self.failing_input.or(more.failing_input.clone()),
        }
    }
}

/// The sums for each kernel, and the generated inputs.
pub fn read(report: &[u8], kernels: &[Kernel]) -> Result<(Vec<Calls>, Vec<Generated>), Stop> {
    let unreadable = |why: String| Stop::Refused(format!("the program's verification report is unreadable: {why}"));
    let text = String::from_utf8_lossy(report);
    let (mut lines, mut inputs) = (Vec::new(), Vec::<Generated>::new());
    for entry in text.lines().map(serde_json::from_str) {
        match entry.map_err(|error| unreadable(error.to_string()))? {
            Entry::Input(input) => inputs.push(input),
            Entry::Calls(mut line) => {
                // A mark's first mismatch is reported at once.
                let input = inputs.last().filter(|_| line.calls.mismatches > 0);
                line.calls.failing_input = input.map(|each| each.input.clone());
                lines.push(line);
            }
        }
    }
    if let Some(line) = lines.iter().find(|line| line.version != VERSION) {
        return Err(unreadable(format!("it has version {}", line.version)));
    }
    let sum = |kernel: &Kernel| {
        let own = lines.iter().filter(|line| line.mark == kernel.name && line.place == kernel.reported_place);
        own.fold(Calls::default(), |sum, line| sum.plus(&line.calls))
    };
    Ok((kernels.iter().map(sum).collect(), inputs))
}
