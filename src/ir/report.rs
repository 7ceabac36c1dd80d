//! What `explain` shows of one mark.

use crate::base::Span;

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Each loop that was judged, in source order.
    pub loops: Vec<LoopReport>,
    /// Each loop nest that runs on the device.
    pub nests: Vec<NestReport>,
}

#[derive(Clone, Debug)]
pub struct LoopReport {
    pub span: Span,
    pub is_parallel: bool,
    /// Why it is parallel or not.
    pub verdict: String,
    /// Where its iterations run.
    pub mapping: String,
}

#[derive(Clone, Debug, Default)]
pub struct NestReport {
    pub span: Span,
    pub kernels: Vec<String>,
    pub arrays: Vec<ArrayReport>,
    /// What is checked at run time. If a check fails, the original code runs.
    pub checks: Vec<String>,
    /// The user's statements that are relied on.
    pub trusted: Vec<String>,
    /// Where floating-point operations change their order.
    pub reordered: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct ArrayReport {
    pub name: String,
    pub extent: String,
    pub to_device: bool,
    pub from_device: bool,
}

impl LoopReport {
    pub fn word(&self) -> &'static str {
        if self.is_parallel { "parallel" } else { "sequential" }
    }

    /// The verdict and the mapping in one line.
    pub fn summary(&self) -> String {
        let word = self.word();
        let verdict =
            self.verdict.strip_prefix(word).map_or(&*self.verdict, |rest| rest.trim_start_matches([':', ' ']));
        let first = if verdict.is_empty() { word.into() } else { format!("{word}: {verdict}") };
        if self.mapping.is_empty() { first } else { format!("{first}; {}", self.mapping) }
    }
}

impl ArrayReport {
    pub fn direction(&self) -> &'static str {
        match (self.to_device, self.from_device) {
            (true, true) => "there and back",
            (true, false) => "to the device",
            (false, true) => "from the device",
            (false, false) => "not copied",
        }
    }
}
