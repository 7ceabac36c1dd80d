use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Expr, Type};
use crate::base::Span;

/// All tables of a kernel file share 64 KB of constant memory, which is also slow where work-items read different places.
const LARGEST_TABLE: u64 = 1 << 10;
/// All work-items need their arrays at once, which neither a GPU nor a CPU's stack has room for.
const LARGEST_PRIVATE: u64 = 2 << 10;

/// A variable. Clones are the same variable; the order is the order of creation.
#[derive(Clone)]
pub struct Var(Arc<(u64, VarInfo)>);

#[derive(Clone, Debug)]
pub struct VarInfo {
    /// The user's name, or a wish: the namer makes it unique and legal.
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
    pub is_const: bool,
    /// The initialiser of a `const` variable of static storage, when it is made of numbers only.
    pub constant: Option<Expr>,
    /// A parameter's whole declaration in the user's typedefs, such as "const real a[n][n]".
    pub spelling: Option<String>,
    /// In the user's C it points to rows of a run-time length, so its type there is not `ty`.
    pub has_vla_rows: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A parameter or local that the user declared.
    Auto,
    /// The same with `register`, so its address cannot be taken.
    Register,
    /// A local that kernlift made up; the user's source cannot name it.
    Temporary,
    /// `static` inside a function.
    Static,
    /// File scope. `external` is false for `static`.
    Global { external: bool },
    /// In a kernel, an array shared by the work-group.
    Group,
    /// In a kernel, the counter of a loop that is to be unrolled this many times.
    Unrolled(u32),
}

impl Var {
    pub fn new(info: VarInfo) -> Var {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Var(Arc::new((NEXT.fetch_add(1, Ordering::Relaxed), info)))
    }

    pub fn temporary(name: impl Into<String>, ty: Type) -> Var {
        Var::new(VarInfo {
            name: name.into(),
            ty,
            storage: Storage::Temporary,
            is_const: false,
            constant: None,
            spelling: None,
            has_vla_rows: false,
            span: Span::NONE,
        })
    }

    /// A new local with this one's name and place.
    pub fn copy_as(&self, ty: Type) -> Var {
        let storage = if let Storage::Unrolled(_) = self.storage { self.storage } else { Storage::Temporary };
        Var::new(VarInfo { span: self.span, storage, ..(*Var::temporary(&self.name, ty)).clone() })
    }

    /// Whether it outlives a call of its function.
    pub fn is_static(&self) -> bool {
        matches!(self.storage, Storage::Static | Storage::Global { .. })
    }

    /// Whether it is a constant that kernels have in their own text. Larger ones are passed like any array.
    pub fn is_small_table(&self) -> bool {
        self.constant.is_some() && self.ty.size() <= Some(LARGEST_TABLE)
    }

    /// Whether it is too large for each work-item to declare.
    pub fn is_large_array(&self) -> bool {
        matches!(self.ty, Type::Array(..)) && self.ty.size() > Some(LARGEST_PRIVATE)
    }

    fn id(&self) -> u64 {
        self.0.0
    }
}

impl std::ops::Deref for Var {
    type Target = VarInfo;

    fn deref(&self) -> &VarInfo {
        &self.0.1
    }
}

impl PartialEq for Var {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Var {}

impl PartialOrd for Var {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Var {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.id().cmp(&other.id())
    }
}

impl std::hash::Hash for Var {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl std::fmt::Debug for Var {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}#{}", self.name, self.id())
    }
}
