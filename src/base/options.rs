/// The choices that change what is generated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub float_mode: FloatMode,
    pub dispatch_at: DispatchAt,
    /// Signed overflow wraps, as under `-fwrapv`.
    pub signed_wraps: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FloatMode {
    /// Element-wise arithmetic is bit-identical; sums and products may be reordered.
    #[default]
    Default,
    /// Everything keeps the source's order.
    Strict,
    /// Fusing and any order are allowed.
    Fast,
}

/// Where a marked function chooses between the device and its own code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DispatchAt {
    #[default]
    Calls,
    Definition,
}
