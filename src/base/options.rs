/// The choices that change what is generated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub target: Target,
    pub float_mode: FloatMode,
    pub dispatch_at: DispatchAt,
    /// Signed overflow wraps, as under `-fwrapv`.
    pub signed_wraps: bool,
}

/// The kernels' language, and the driver that runs them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Target {
    #[default]
    OpenCl,
    Cuda,
}

impl Target {
    pub const ALL: [Target; 2] = [Target::OpenCl, Target::Cuda];

    /// What replaces `.c` in the name of a kernel file.
    pub const fn kernel_suffix(self) -> &'static str {
        match self {
            Target::OpenCl => ".kernlift.cl",
            Target::Cuda => ".kernlift.cu",
        }
    }
}

// The comments on the following values are the command line's help.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum FloatMode {
    /// Element-wise arithmetic is bit-identical; sums and products may be reordered
    #[default]
    Default,
    /// Everything keeps the source's order
    Strict,
    /// Fusing and any order are allowed
    Fast,
}

/// Where a marked function chooses between the device and its own code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum DispatchAt {
    /// Each call goes to a launcher
    #[default]
    Calls,
    /// Inside the function, so for callers that kernlift cannot see as well
    Definition,
}

/// Another tool's pragmas, which can count as marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Family {
    OpenMp,
    OpenAcc,
    Scop,
}
