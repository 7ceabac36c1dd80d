//! Ranks the plans of one nest by their time on a typical GPU at typical sizes. The run-time estimate is another matter.

use super::{Kernel, Step};
use crate::analysis::{Access, Array, LoopId, Poly, Trace, typical};
use crate::ir::{Counted, Stmt};

/// Microseconds.
const LAUNCH: f64 = 4.0;
const WAIT: f64 = 25.0;
const BARRIER: f64 = 1.0;
const DEPENDENT_ACCESS: f64 = 0.05;
/// Bytes in a microsecond.
const DEVICE_BANDWIDTH: f64 = 2.5e6;
const GROUP_BANDWIDTH: f64 = 5e4;
/// The diagonals of a wavefront.
const DIAGONALS: f64 = 2000.0;

/// For one iteration of the loops `around` the steps.
pub fn cost(trace: &Trace, around: &[LoopId], steps: &[Step]) -> f64 {
    Model { trace, around: around.to_vec(), is_one_group: false }.steps(steps)
}

#[derive(Clone)]
struct Model<'t, 'a> {
    trace: &'t Trace<'a>,
    around: Vec<LoopId>,
    is_one_group: bool,
}

impl Model<'_, '_> {
    fn trips(&self, id: &LoopId) -> f64 {
        // All sizes are typically the same, so their differences say little.
        let count = |trips: &Poly| {
            trips
                .as_constant()
                .unwrap_or_else(|| Some(typical(trips)).filter(|trips| *trips >= 2).unwrap_or(250))
                .max(1) as f64
        };
        self.trace.loops[*id].counter.trips.get().filter(|trips| trips.is_known()).map_or(10.0, count)
    }

    fn steps(&self, steps: &[Step]) -> f64 {
        let each = |step: &Step| match step {
            Step::Host(_) => 0.0,
            Step::Launch(kernel) => self.kernel(kernel),
            Step::Waves(kernel, _) => DIAGONALS * BARRIER + self.kernel(kernel),
            Step::Repeat(header, body) => self.repeat(header, body, false),
            Step::RepeatOrGroup(header, body, _) => {
                self.repeat(header, body, false).min(self.repeat(header, body, true))
            }
            Step::Choose(_, yes, no) if no.is_empty() => self.steps(yes),
            Step::Choose(_, yes, no) => self.steps(yes).min(self.steps(no)),
        };
        steps.iter().map(each).sum()
    }

    fn repeat(&self, header: &Counted, body: &[Step], is_one_group: bool) -> f64 {
        let id = self.trace.loops.iter().position(|info| info.stmt.declared() == Some(&header.counter));
        let inner = Model { around: self.around.iter().copied().chain(id).collect(), is_one_group, ..*self };
        id.map_or(DIAGONALS, |id| self.trips(&id)) * inner.steps(body)
    }

    fn kernel(&self, kernel: &Kernel) -> f64 {
        let levels = &kernel.origin.levels;
        let is_shared = |id: &LoopId| {
            let mut shared = kernel.rows.iter().flat_map(|rows| &rows.loops);
            shared.any(|each| self.trace.loops[*id].stmt.declared() == Some(&each.counter))
        };
        let has_loops = kernel.code.iter().any(|stmt| stmt.any(&Stmt::is_loop));
        let (mut bytes, mut chain) = (0.0, 0.0);
        for access in kernel.origin.accesses.iter().map(|&at| &self.trace.accesses[at]) {
            let inner: Vec<&LoopId> = access
                .loops
                .iter()
                .filter(|id| has_loops && !self.around.contains(id) && !levels.contains(id))
                .collect();
            let (items, rounds): (f64, f64) = (
                levels.iter().take(kernel.band.len()).map(|id| self.trips(id)).product(),
                inner.iter().map(|id| self.trips(id)).product(),
            );
            let fastest = kernel.order.first().and_then(|&at| levels.get(at));
            let along = fastest.into_iter().chain(inner.iter().copied().filter(|id| is_shared(id)));
            let each = along.map(|id| self.bytes(access, *id)).fold(32.0, f64::min);
            let reuse = if kernel.tiles.is_some() && !inner.is_empty() { 32.0 } else { 1.0 };
            bytes += items * rounds * each / reuse;
            chain += rounds / reuse / if inner.iter().any(|id| is_shared(id)) { 32.0 } else { 1.0 };
        }
        let waits = u8::from(!kernel.folds.is_empty())
            + 2 * u8::from(kernel.probe.is_some())
            + u8::from(!kernel.scatters.is_empty());
        match self.is_one_group {
            true => BARRIER * f64::from(1 + waits) + bytes / GROUP_BANDWIDTH,
            false => LAUNCH + WAIT * f64::from(waits) + (bytes / DEVICE_BANDWIDTH).max(chain * DEPENDENT_ACCESS),
        }
    }

    /// What one access moves, where neighbouring work-items are neighbours in this loop.
    fn bytes(&self, access: &Access, id: LoopId) -> f64 {
        let step = access.offset.linear_in(&self.trace.loops[id].counter).and_then(|(step, _)| step.as_constant());
        let is_private = matches!(self.trace.arrays[access.array], Array::Private(_));
        step.filter(|_| !is_private).map_or(32.0, |step| step.abs().clamp(2, 32) as f64)
    }
}
