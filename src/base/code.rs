//! The stable diagnostic codes. A number is never reused.

macro_rules! codes {
    ($($name:ident = $number:literal, $title:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code {
            $(#[doc = $title] $name = $number,)*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$name,)*];

            pub fn title(self) -> &'static str {
                match self {
                    $(Code::$name => $title,)*
                }
            }
        }
    };
}

codes! {
    // Marks and edits.
    BadMark = 101, "a mark is malformed or stands before nothing that can be offloaded";
    CallKept = 102, "a call keeps running the original function";
    CannotEdit = 103, "the place to edit is made by a macro";
    OwnKernel = 110, "the kernel that a mark names does not fit the function";

    // The C that a device can run.
    Unreadable = 201, "kernlift cannot read this C";
    UnsupportedType = 202, "a type has no equal on a device";
    UnsupportedConstruct = 203, "a construct cannot run on a device";
    HostCall = 204, "a called function can only run on the host";
    Recursion = 205, "a helper is recursive";
    TooLarge = 206, "the code passes a size limit";

    // Analysis.
    NoLoop = 301, "there is no loop to offload";
    NotCounted = 302, "a loop's number of iterations is not known when it starts";
    MemoryDependence = 303, "iterations touch the same element";
    ScalarDependence = 304, "iterations pass a value on in a variable";
    EarlyExit = 305, "a loop can be left early";
    UnknownExtent = 306, "the elements that a pointer reaches cannot be found";
    UnknownPointer = 307, "a pointer's target cannot be followed";
    FloatOrder = 308, "the floating-point mode forbids reordering";
    StaysOnHost = 309, "a loop of a marked function stays on the host";

    // Residency.
    NoRegion = 401, "arrays cannot stay on the device across a marked statement";

    // Generated files.
    Stale = 501, "the generated code no longer matches its source";
}

/// One section for each code, under a heading that starts with it.
const PAGES: &str = include_str!("../../docs/diagnostics.md");

impl Code {
    /// The cause, an example and the fix, in Markdown.
    pub fn page(self) -> String {
        let section = PAGES.split("\n## ").find(|section| section.starts_with(&self.to_string()));
        section.unwrap_or(self.title()).trim_end().into()
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "K{:04}", *self as u16)
    }
}
